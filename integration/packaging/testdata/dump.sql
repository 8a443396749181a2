--
-- PostgreSQL database dump
--

\restrict rJJ97YrKNO2LIT3KtAQCfkrxV3r4oNre99eLNUo3mYNv9b3Mw0CGusVl2sdJLcQ

-- Dumped from database version 16.14
-- Dumped by pg_dump version 16.14

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: sales; Type: SCHEMA; Schema: -; Owner: app
--

CREATE SCHEMA sales;


ALTER SCHEMA sales OWNER TO app;

--
-- Name: status; Type: TYPE; Schema: sales; Owner: app
--

CREATE TYPE sales.status AS ENUM (
    'open',
    'paid'
);


ALTER TYPE sales.status OWNER TO app;

--
-- Name: gross(numeric); Type: FUNCTION; Schema: sales; Owner: app
--

CREATE FUNCTION sales.gross(net numeric) RETURNS numeric
    LANGUAGE sql
    AS $$ SELECT net * 1.2; $$;


ALTER FUNCTION sales.gross(net numeric) OWNER TO app;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: customer; Type: TABLE; Schema: sales; Owner: app
--

CREATE TABLE sales.customer (
    id integer NOT NULL,
    name character varying(40) NOT NULL,
    since timestamp with time zone DEFAULT now()
);


ALTER TABLE sales.customer OWNER TO app;

--
-- Name: customer_id_seq; Type: SEQUENCE; Schema: sales; Owner: app
--

CREATE SEQUENCE sales.customer_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE sales.customer_id_seq OWNER TO app;

--
-- Name: customer_id_seq; Type: SEQUENCE OWNED BY; Schema: sales; Owner: app
--

ALTER SEQUENCE sales.customer_id_seq OWNED BY sales.customer.id;


--
-- Name: invoice; Type: TABLE; Schema: sales; Owner: app
--

CREATE TABLE sales.invoice (
    id bigint NOT NULL,
    customer integer,
    status sales.status DEFAULT 'open'::sales.status,
    amount numeric(9,2),
    tags text[],
    extra jsonb,
    CONSTRAINT invoice_amount_check CHECK ((amount > (0)::numeric))
);


ALTER TABLE sales.invoice OWNER TO app;

--
-- Name: TABLE invoice; Type: COMMENT; Schema: sales; Owner: app
--

COMMENT ON TABLE sales.invoice IS 'one; each';


--
-- Name: invoice_id_seq; Type: SEQUENCE; Schema: sales; Owner: app
--

ALTER TABLE sales.invoice ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sales.invoice_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: totals; Type: VIEW; Schema: sales; Owner: app
--

CREATE VIEW sales.totals AS
 SELECT sum(amount) AS total
   FROM sales.invoice
  WHERE (status = ANY (ARRAY['open'::sales.status, 'paid'::sales.status]));


ALTER VIEW sales.totals OWNER TO app;

--
-- Name: customer id; Type: DEFAULT; Schema: sales; Owner: app
--

ALTER TABLE ONLY sales.customer ALTER COLUMN id SET DEFAULT nextval('sales.customer_id_seq'::regclass);


--
-- Data for Name: customer; Type: TABLE DATA; Schema: sales; Owner: app
--

COPY sales.customer (id, name, since) FROM stdin;
1	Zoë; \\.	2026-03-04 05:06:00+00
2	tab\there	\N
\.


--
-- Data for Name: invoice; Type: TABLE DATA; Schema: sales; Owner: app
--

COPY sales.invoice (id, customer, status, amount, tags, extra) FROM stdin;
1	1	open	10.00	{a,"b c"}	{"k": 1}
2	2	open	5.50	\N	\N
\.


--
-- Name: customer_id_seq; Type: SEQUENCE SET; Schema: sales; Owner: app
--

SELECT pg_catalog.setval('sales.customer_id_seq', 2, true);


--
-- Name: invoice_id_seq; Type: SEQUENCE SET; Schema: sales; Owner: app
--

SELECT pg_catalog.setval('sales.invoice_id_seq', 2, true);


--
-- Name: customer customer_name_key; Type: CONSTRAINT; Schema: sales; Owner: app
--

ALTER TABLE ONLY sales.customer
    ADD CONSTRAINT customer_name_key UNIQUE (name);


--
-- Name: customer customer_pkey; Type: CONSTRAINT; Schema: sales; Owner: app
--

ALTER TABLE ONLY sales.customer
    ADD CONSTRAINT customer_pkey PRIMARY KEY (id);


--
-- Name: invoice invoice_pkey; Type: CONSTRAINT; Schema: sales; Owner: app
--

ALTER TABLE ONLY sales.invoice
    ADD CONSTRAINT invoice_pkey PRIMARY KEY (id);


--
-- Name: invoice_customer_idx; Type: INDEX; Schema: sales; Owner: app
--

CREATE INDEX invoice_customer_idx ON sales.invoice USING btree (customer);


--
-- Name: invoice invoice_customer_fkey; Type: FK CONSTRAINT; Schema: sales; Owner: app
--

ALTER TABLE ONLY sales.invoice
    ADD CONSTRAINT invoice_customer_fkey FOREIGN KEY (customer) REFERENCES sales.customer(id) ON DELETE CASCADE;


--
-- Name: TABLE totals; Type: ACL; Schema: sales; Owner: app
--

GRANT SELECT ON TABLE sales.totals TO PUBLIC;


--
-- PostgreSQL database dump complete
--

\unrestrict rJJ97YrKNO2LIT3KtAQCfkrxV3r4oNre99eLNUo3mYNv9b3Mw0CGusVl2sdJLcQ

