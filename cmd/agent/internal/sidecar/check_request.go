package sidecar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
)

const (
	maxChecks     = 100
	maxQueryBytes = 16 << 10
	maxBatchBytes = 256 << 10
	batchTimeout  = 5 * time.Second
)

// readChecks may use the capacity of spare.
func readChecks(w http.ResponseWriter, r *http.Request, spare []check) (checks []check, batch bool, fault *requestError) {
	var body []byte
	if r.ContentLength != 0 {
		if body, fault = readBody(w, r); fault != nil {
			return nil, false, fault
		}
	}
	switch batch = len(body) > 0 && string(body) != "{}"; {
	case batch && r.URL.RawQuery != "":
		fault = failf(http.StatusBadRequest, "give the checks in the query or in the body, not both")
	case batch:
		checks, fault = parseBatch(body)
	default:
		checks, fault = parseQuery(r.URL.RawQuery, spare)
	}
	return checks, batch, fault
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, *requestError) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(batchTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBatchBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, failf(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBatchBytes)
	} else if err != nil {
		return nil, failf(http.StatusBadRequest, "the body was cut short, or took over %v", batchTimeout)
	}
	return bytes.TrimSpace(body), nil
}

// parseQuery appends to checks. url.ParseQuery's map would cost more than the decision.
func parseQuery(raw string, checks []check) ([]check, *requestError) {
	if len(raw) > maxQueryBytes {
		return nil, failf(http.StatusRequestURITooLong, "the query is over %d bytes", maxQueryBytes)
	}
	names := [...]string{"key", "priority", "tenant", "cost"}
	var values [len(names)]string
	var given [len(names)]bool
	for pair := range strings.SplitSeq(raw, "&") {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(escaped)
		switch i := slices.Index(names[:], name); {
		case err != nil:
			return nil, failf(http.StatusBadRequest, "malformed query: %v", err)
		case i >= 0 && given[i]:
			return nil, failf(http.StatusBadRequest, "%s is given twice; to give each policy its own, post a JSON batch", name)
		case i >= 0:
			values[i], given[i] = value, true
		case pair == "": // as after a trailing &
		case name != "policy":
			return nil, failf(http.StatusBadRequest, "%v", unknownParameter(name, "policy", "key", "priority", "tenant", "cost"))
		case len(checks) <= maxChecks && !slices.Contains(checks, check{Policy: value}):
			checks = append(checks, check{Policy: value})
		}
	}
	if len(checks) == 0 || len(checks) > maxChecks {
		return nil, failf(http.StatusBadRequest, "give policy=NAME, from 1 to %d times", maxChecks)
	}
	c := check{Key: values[0], Priority: values[1], Tenant: values[2]}
	if given[3] {
		cost, err := strconv.ParseFloat(values[3], 64)
		if err != nil {
			return nil, badCost()
		}
		c.Cost = &cost
	}
	for i := range checks {
		c.Policy = checks[i].Policy
		checks[i] = c
	}
	return checks, nil
}

func unknownParameter(name string, known ...string) error {
	return fmt.Errorf("unknown parameter %s; %s", strictyaml.Quote(name), strictyaml.Suggest(name, known...))
}

func parseBatch(body []byte) ([]check, *requestError) {
	var batch struct {
		Checks []check `json:"checks"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&batch); {
	case err != nil:
		return nil, failf(http.StatusBadRequest, `the body must be like {"checks": [{"policy": "NAME"}]}: %.200s`, err)
	case decoder.InputOffset() < int64(len(body)):
		return nil, failf(http.StatusBadRequest, "the body goes on after its JSON object")
	case len(batch.Checks) == 0 || len(batch.Checks) > maxChecks:
		return nil, failf(http.StatusBadRequest, "checks must have from 1 to %d items", maxChecks)
	}
	return batch.Checks, nil
}
