package console

import (
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/auth"
)

const (
	// contentPolicy allows no inline script or style, and nothing from elsewhere.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxFormBytes = 16 << 10
)

// guard turns away what no page may answer, whoever has logged in.
func (c *Console) guard(pages http.Handler) http.Handler {
	machine, _ := os.Hostname() // Without one, the other names still work.
	names := append([]string{"localhost", machine}, c.Hosts...)
	pages = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(pages, maxFormBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		_, err := c.checkChannel(r)
		switch {
		case err != nil && c.Certificate != nil && r.Method == http.MethodGet:
			http.Redirect(w, r, "https://"+r.Host+r.URL.RequestURI(), http.StatusFound)
		case err != nil:
			http.Error(w, "Connections from other hosts must use TLS. Configure tls and use https, "+
				"or reach the console through a tunnel.", http.StatusForbidden)
		case !hasTLS(r) && !isOwnHost(r.Host, names):
			http.Error(w, "The console does not answer under this host name. Use its IP address, "+
				"or add the name to http_hosts.", http.StatusForbidden)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}

func (c *Console) checkChannel(r *http.Request) (isPrivate bool, _ error) {
	return auth.CheckChannel(auth.Peer(r.RemoteAddr).Addr(), hasTLS(r), c.AllowPlaintext)
}

// isOwnHost keeps out a site that has pointed its own name at our address, whose pages would
// count as ours and as loopback. With TLS, the browser's check of the certificate does that.
func isOwnHost(hostAndPort string, names []string) bool {
	host := strings.TrimSuffix((&url.URL{Host: hostAndPort}).Hostname(), ".")
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return host != "" && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) })
}
