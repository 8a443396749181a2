-- Runs on PostgreSQL for each Coppice server, with the variables region and port.
\getenv password PGPASSWORD

-- A high fdw_tuple_cost makes PostgreSQL push operations down to the foreign server instead of fetching rows.
CREATE SERVER :"region" FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
  host '127.0.0.1', port :'port', dbname 'postgres',
  async_capable 'true', fetch_size '10000', batch_size '1000', fdw_tuple_cost '0.2', use_remote_estimate 'true');
CREATE USER MAPPING FOR CURRENT_USER SERVER :"region" OPTIONS (user 'postgres', password :'password');

CREATE SCHEMA :"region";
IMPORT FOREIGN SCHEMA public FROM SERVER :"region" INTO :"region";
ALTER TABLE store ATTACH PARTITION :"region".store FOR VALUES IN (:'region');
ALTER TABLE sale ATTACH PARTITION :"region".sale FOR VALUES IN (:'region');
ALTER TABLE sale_by_city ATTACH PARTITION :"region".sale_by_city FOR VALUES IN (:'region');
