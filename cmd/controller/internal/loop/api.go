package loop

import (
	"encoding/json"
	"net/http"

	"github.com/flyball/flyball/internal/wire"
)

// HistoryPage is the JSON of /api/v1/history and of `history --json`.
type HistoryPage struct {
	Events []wire.Event `json:"events"`
}

// Routes adds the read-only API.
func (c *Controller) Routes(mux *http.ServeMux) {
	mux.HandleFunc("GET /api/v1/policies", c.servePolicies)
	mux.HandleFunc("GET /api/v1/history", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, HistoryPage{c.History(r.URL.Query().Get("policy"), 0)})
	})
}

func (c *Controller) servePolicies(w http.ResponseWriter, r *http.Request) {
	status := c.Status()
	var err error
	if file := r.URL.Query().Get("file"); file != "" {
		status, err = status.OfFile(file)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	writeJSON(w, status)
}

func writeJSON(w http.ResponseWriter, value any) {
	body, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(append(body, '\n'))
}
