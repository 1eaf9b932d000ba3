package check

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/cmd/agent/internal/wayin"
)

const (
	maxQueryBytes = 16 << 10
	maxBatchBytes = 256 << 10
	batchTimeout  = 5 * time.Second
)

// readChecks reads the query or, for a batch, the body. It may use the capacity of spare.
func readChecks(w http.ResponseWriter, r *http.Request, spare []check) (checks []check, batch bool, fault *requestError) {
	var body []byte
	if r.ContentLength != 0 {
		body, fault = readBody(w, r)
		if fault != nil {
			return nil, false, fault
		}
	}
	batch = len(body) > 0 && string(body) != "{}"
	switch {
	case batch && r.URL.RawQuery != "":
		fault = badRequestf("give the checks in the query or in the body, not both")
	case batch:
		checks, fault = parseBatch(body, spare)
	default:
		checks, fault = parseQuery(r.URL.RawQuery, spare)
	}
	return checks, batch, fault
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, *requestError) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(batchTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBatchBytes))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return nil, failf(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBatchBytes)
	} else if err != nil {
		return nil, badRequestf("the body was cut short, or took over %v", batchTimeout)
	}
	return bytes.TrimSpace(body), nil
}

// parseQuery appends to checks. url.ParseQuery's map would cost more than the decision.
func parseQuery(raw string, checks []check) ([]check, *requestError) {
	if len(raw) > maxQueryBytes {
		return nil, failf(http.StatusRequestURITooLong, "the query is over %d bytes", maxQueryBytes)
	}
	names := [...]string{"key", "priority", "tenant", "cost", "plan", "hold", "ip", "size"}
	var values [len(names)]string
	var given [len(names)]bool
	for pair := range strings.SplitSeq(raw, "&") {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(escaped)
		switch i := slices.Index(names[:], name); {
		case err != nil:
			return nil, badRequestf("malformed query: %v", err)
		case i >= 0 && given[i]:
			return nil, badRequestf("%s is given twice; to give each policy its own, post a JSON batch", name)
		case i >= 0:
			values[i], given[i] = value, true
		case pair == "": // as after a trailing &
		case name != "policy":
			return nil, badRequestf("%v", wayin.UnknownParameter(name, "policy", "key", "priority", "tenant", "cost", "plan", "hold", "ip", "size"))
		case len(checks) <= wayin.MaxPolicies && !slices.Contains(checks, check{Policy: value}):
			checks = append(checks, check{Policy: value})
		}
	}
	if len(checks) == 0 {
		return nil, badRequestf("give policy=NAME")
	}
	if len(checks) > wayin.MaxPolicies {
		return nil, badRequestf("give policy=NAME at most %d times", wayin.MaxPolicies)
	}
	c := check{Key: values[0], Priority: values[1], Tenant: values[2], Plan: values[4], IP: values[6]}
	if given[3] {
		cost, err := wayin.ParseCost(values[3])
		if err != nil {
			return nil, badRequestf("%v", err)
		}
		c.Cost = &cost
	}
	if given[5] {
		var err error
		c.Hold, err = strconv.ParseFloat(values[5], 64)
		if err != nil {
			return nil, badHold()
		}
	}
	if given[7] {
		var err error
		c.Size, err = strconv.ParseFloat(values[7], 64)
		if err != nil {
			return nil, badSize()
		}
	}
	for i := range checks {
		c.Policy = checks[i].Policy
		checks[i] = c
	}
	return checks, nil
}
