package web

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/coppicedb/coppice/catalog"
)

// authenticatedHandler handles a request on behalf of viewer, the authenticated role.
type authenticatedHandler func(w http.ResponseWriter, r *http.Request, viewer *catalog.Role)

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"X-Content-Type-Options":  "nosniff",
	"Referrer-Policy":         "no-referrer",
	"Cache-Control":           "no-store",
}

// authenticate applies the SQL port's authentication rules to r. A request without credentials is treated as the
// bootstrap superuser. It returns the role, or nil and an HTTP error status.
func (s *handlers) authenticate(r *http.Request) (role *catalog.Role, status int) {
	cluster := s.Cluster.Catalog()
	role = cluster.FindRole(catalog.BootstrapRole)
	user, password, hasCredentials := r.BasicAuth()
	if hasCredentials {
		role = cluster.FindRoleByName(user)
	}
	mayLogIn := role != nil && role.Login
	trusted := mayLogIn && role.Password == "" && s.Service.AllowPasswordless &&
		(s.TrustRemote || s.isTrustedLocalPeer(r))
	switch {
	case trusted && !s.isAllowedHost(r.Host):
		return nil, http.StatusForbidden
	case trusted || hasCredentials && s.Service.VerifyPassword(user, password) && mayLogIn:
		return role, http.StatusOK
	}
	return nil, http.StatusUnauthorized
}

// requireAuthentication calls handle for an authenticated request, and responds with 401 or 403 to any other.
func (s *handlers) requireAuthentication(handle authenticatedHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		switch role, status := s.authenticate(r); status {
		case http.StatusOK:
			handle(w, r, role)
		case http.StatusForbidden:
			http.Error(w, "Without a password, these pages answer only to localhost or an IP address.", status)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="Coppice", charset="UTF-8"`)
			http.Error(w, "Log in with the name and password of a database role.", status)
		}
	})
}

// serveMetrics requires no authentication, but includes the counters of restricted plans only for a superuser.
func (s *handlers) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if role, _ := s.authenticate(r); role != nil && role.Superuser {
		s.AllMetrics.ServeHTTP(w, r)
	} else {
		s.PublicMetrics.ServeHTTP(w, r)
	}
}

// isTrustedLocalPeer reports whether r arrived over loopback from an operating-system user that passes peer
// authentication. The HTTP listener may be bound to all addresses while the SQL port is bound only to loopback.
func (s *handlers) isTrustedLocalPeer(r *http.Request) bool {
	client, err := netip.ParseAddrPort(r.RemoteAddr)
	server, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && isTCP && client.Addr().IsLoopback() &&
		s.Service.Peers.CheckTCP(server.AddrPort(), client) == nil
}

// isAllowedHost reports whether the Host header is an IP address, localhost or s.Host. Rejecting other names prevents
// DNS rebinding.
func (s *handlers) isAllowedHost(header string) bool {
	host := (&url.URL{Host: header}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost") || host != "" && strings.EqualFold(host, s.Host)
}
