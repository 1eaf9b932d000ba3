package console

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/chart"
)

var (
	//go:embed web/*.html
	templates embed.FS
	//go:embed web/console.css
	style string
	//go:embed web/live.js
	script string
)

// Console records a controller's status once a tick, and shows it.
type Console struct {
	controller    *loop.Controller
	pages         *template.Template
	contentPolicy string
	began         time.Time
	stop          context.CancelFunc
	running       sync.WaitGroup

	mu        sync.RWMutex
	at        time.Time
	status    loop.Status
	histories map[string]*history
}

// Start serves the console at / and records until Close.
func Start(source *loop.Controller, mux *http.ServeMux) *Console {
	css := chart.CSS + style
	c := &Console{
		controller: source, began: time.Now(),
		pages: template.Must(template.New("").Funcs(formats()).Funcs(template.FuncMap{
			"style":   func() template.CSS { return template.CSS(css) },
			"scripts": func() []template.JS { return []template.JS{template.JS(chart.Script), template.JS(script)} },
		}).ParseFS(templates, "web/*.html")),
		contentPolicy: "default-src 'none'; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; " +
			"frame-ancestors 'none'; style-src " + chart.Digest(css) + "; script-src " + chart.Digest(chart.Script) + " " + chart.Digest(script),
	}
	c.record(source.Status(), c.began)
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.running.Go(func() { c.follow(ctx) })
	mux.HandleFunc("GET /{$}", c.serve)
	return c
}

// Close stops recording.
func (c *Console) Close() {
	c.stop()
	c.running.Wait()
}

// follow wakes in the middle of each tick by the clock, so that jitter leaves no slot empty.
func (c *Console) follow(ctx context.Context) {
	for {
		select {
		case <-time.After(time.Until(time.Now().Truncate(adaptive.Tick).Add(adaptive.Tick * 3 / 2))):
			c.record(c.controller.Status(), time.Now())
		case <-ctx.Done():
			return
		}
	}
}

func (c *Console) record(status loop.Status, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	histories := make(map[string]*history, len(status.Policies))
	for i := range status.Policies {
		p := &status.Policies[i]
		histories[p.Name] = c.histories[p.Name]
		if histories[p.Name] == nil {
			histories[p.Name] = new(history)
		}
		histories[p.Name].add(p, status.Stale, now)
	}
	c.at, c.status, c.histories = now, status, histories
}

// page is what the templates show: an Overview, a Policy, or that a policy is Unknown.
type page struct {
	Status   loop.Status
	At       time.Time
	Overview *overview
	Policy   *detail
	Unknown  string
	// Lost and WithoutRedis name agents.
	Lost, WithoutRedis []string
}

func (c *Console) view(l location) page {
	c.mu.RLock()
	defer c.mu.RUnlock()
	p := page{Status: c.status, At: c.at, Lost: loop.Lost(c.status.Agents), WithoutRedis: loop.WithoutRedis(c.status.Agents)}
	switch name := l.Get("policy"); {
	case name == "":
		p.Overview = c.overview(l)
	case c.histories[name] == nil:
		p.Unknown = name
	default:
		p.Policy = c.detail(name, l)
	}
	return p
}

func (c *Console) serve(w http.ResponseWriter, r *http.Request) {
	p := c.view(location{r.URL.Query()})
	var body bytes.Buffer
	if err := c.pages.ExecuteTemplate(&body, "page.html", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", c.contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	if p.Unknown != "" {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = body.WriteTo(w)
}
