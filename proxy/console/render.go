package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"
)

//go:embed pages assets
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(files, "pages/*.html"))
})

// link is a way to another page.
type link struct {
	Text, URL string
	IsCurrent bool
}

// frame is what layout.html puts around a page.
type frame struct {
	Title string
	// Trail leads from the overview to the page.
	Trail []link
	// User is empty before a login.
	User    string
	Outcome *outcome
	// Trouble is what holds up the whole proxy.
	Trouble string
	// IsLive has the script keep the page up to date.
	IsLive bool

	// render fills in the rest.
	Version, AssetVersion string
	Content               template.HTML
}

// fragment renders one template.
func fragment[Data any](name string, data Data) (template.HTML, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, name, data)
	return template.HTML(out.String()), err
}

// render sends a page whole or not at all.
func (c *Console) render(w http.ResponseWriter, status int, name string, around frame, data any) {
	var out bytes.Buffer
	var err error
	around.Version, around.AssetVersion = c.Version, assetVersion()
	if around.Content, err = fragment(name, data); err == nil {
		err = templates().ExecuteTemplate(&out, "layout", around)
	}
	if err != nil {
		c.Log.Error().Err(err).Str("page", name).Msg("cannot render a page of the console")
		http.Error(w, "The page cannot be rendered; the server's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // The browser may have gone.
}

// assetVersion changes with the assets, and is in their addresses so that browsers can keep them.
var assetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "assets/*") // The pattern is valid, and the files are embedded.
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	content, err := files.ReadFile("assets/" + r.PathValue("file"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	http.ServeContent(w, r, r.PathValue("file"), time.Time{}, bytes.NewReader(content))
}
