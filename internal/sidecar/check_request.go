package sidecar

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	maxChecks     = 100
	maxQueryBytes = 16 << 10
	maxBatchBytes = 256 << 10
	batchTimeout  = 5 * time.Second
)

func readChecks(w http.ResponseWriter, r *http.Request) (checks []check, batch bool, fault *requestError) {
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
		checks, fault = parseQuery(r.URL.RawQuery)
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

func parseQuery(raw string) ([]check, *requestError) {
	if len(raw) > maxQueryBytes {
		return nil, failf(http.StatusRequestURITooLong, "the query is over %d bytes", maxQueryBytes)
	}
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "malformed query: %v", err)
	}
	for _, name := range [...]string{"key", "cost", "priority", "tenant"} {
		if len(query[name]) > 1 {
			return nil, failf(http.StatusBadRequest, "%s is given twice; to give each policy its own, post a JSON batch", name)
		}
	}
	c := check{Key: query.Get("key"), Priority: query.Get("priority"), Tenant: query.Get("tenant")}
	if query.Has("cost") {
		cost, err := strconv.ParseFloat(query.Get("cost"), 64)
		if err != nil {
			return nil, badCost()
		}
		c.Cost = &cost
	}
	names := query["policy"]
	if len(names) == 0 || len(names) > maxChecks {
		return nil, failf(http.StatusBadRequest, "give policy=NAME, from 1 to %d times", maxChecks)
	}
	var checks []check
	for i, name := range names {
		if c.Policy = name; !slices.Contains(names[:i], name) {
			checks = append(checks, c)
		}
	}
	return checks, nil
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
