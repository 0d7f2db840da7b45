package ui

import (
	"bytes"
	"embed"
	"encoding/json"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/text"
	"github.com/sqskit/sqskit/internal/tool/ops"
)

//go:embed assets
var assets embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"ago":      ops.Ago,
	"explain":  ops.Explain,
	"line":     text.Line,
	"link":     link,
	"stamp":    func(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05") },
	"excerpt":  func(s string) string { return text.Line(text.Clip(s, 160)) },
	"result":   func(raw json.RawMessage) string { return text.Line(text.Clip(string(raw), 400)) },
	"sentence": func(s string) string { return strings.ToUpper(s[:min(len(s), 1)]) + s[min(len(s), 1):] + "." },
}).ParseFS(assets, "assets/*.html"))

// link returns a relative address with the query pairs that have a value.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// A frame is what every page has.
type frame struct {
	Site, Title, Tab string
	Notice, Problem  string
	Refresh          bool
	Now              time.Time
}

func (p *pages) frame(title, tab string) frame {
	return frame{Site: p.site.Name, Title: title, Tab: tab, Now: time.Now()}
}

func render[T any](w http.ResponseWriter, status int, name string, view T) {
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, name, view); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // the browser may have gone
}

// seeOther keeps the address relative; [http.Redirect] would resolve it without the token.
func seeOther(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	w.WriteHeader(http.StatusSeeOther)
}
