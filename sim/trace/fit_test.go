package trace_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/sim/trace"
)

// logLine writes a request that began at a time and took so many seconds.
type logLine func(began time.Time, seconds float64) string

func after(t time.Time, seconds float64) time.Time { return t.Add(time.Duration(seconds * 1e9)) }

func nginxLine(began time.Time, seconds float64) string {
	return fmt.Sprintf(`10.0.0.1 - - [%s] "GET / HTTP/1.1" 200 5 "-" "agent 1.234" %.3f`, after(began, seconds).Format("02/Jan/2006:15:04:05 -0700"), seconds)
}

func jsonLine(began time.Time, seconds float64) string {
	return fmt.Sprintf(`{"time":%d,"latency_ms":%.3f}`, began.UnixMilli(), seconds*1000)
}

// pool is a service of eight workers and one queue. Its work takes 40 ms on average, so its capacity is 200/s.
type pool struct {
	work func(*rand.Rand) float64
	// rates each last 30 s. During the second of them, every answer takes a further delay.
	rates []float64
	delay float64
}

func even(r *rand.Rand) float64   { return 0.03 + 0.02*r.Float64() }
func varied(r *rand.Rand) float64 { return 0.04 * r.ExpFloat64() }

func cached(r *rand.Rand) float64 {
	if r.Float64() < 0.8 {
		return 0.005
	}
	return 0.18
}

func (p pool) log(seed uint64, line logLine) string {
	random, free := rand.New(rand.NewPCG(seed, 1)), make([]float64, 8)
	var text strings.Builder
	for now := 0.0; now < float64(30*len(p.rates)); now += random.ExpFloat64() / p.rates[int(now/30)] {
		free[0] = max(free[0], now) + p.work(random)
		seconds := free[0] - now
		if int(now/30) == 1 {
			seconds += p.delay
		}
		slices.Sort(free)
		text.WriteString(line(after(time.Unix(1710334800, 0).UTC(), now), seconds) + "\n")
	}
	return text.String()
}

func near(got, want, share float64) bool { return math.Abs(got-want) <= share*want }

func TestFitFindsAKnownService(t *testing.T) {
	surge, calm := []float64{60, 100, 280, 60, 60}, []float64{60, 140, 100, 60}
	for name, c := range map[string]struct {
		pool
		p99, capacity float64
	}{
		"even work":          {pool{even, surge, 0}, 0.05, 200},
		"varied work":        {pool{varied, surge, 0}, 0.184, 200},
		"a cache":            {pool{cached, surge, 0}, 0.18, 200},
		"mostly overloaded":  {pool{varied, []float64{80, 240, 240, 240}, 0}, 0.184, 200},
		"never saturated":    {pool{varied, calm, 0}, 0.184, 0},
		"a calm cache":       {pool{cached, calm, 0}, 0.18, 0},
		"a slow dependency":  {pool{varied, []float64{100, 100, 100, 100}, 0.5}, 0.184, 0},
		"slow when not busy": {pool{varied, []float64{40, 90, 150, 40}, 0.5}, 0.184, 0},
	} {
		for format, line := range map[string]logLine{"nginx": nginxLine, "JSON": jsonLine} {
			for seed := range uint64(3) {
				f := read(t, c.log(seed, line), trace.Options{}).Summary.Fit
				if !near(f.Mean, 0.04, 0.15) || !near(f.P99, c.p99, 0.25) || !near(f.Capacity, c.capacity, 0.05) || f.Carried > 200 {
					t.Errorf("%s in %s, seed %d: mean %.4f, p99 %.3f, capacity %.0f, carried %.0f", name, format, seed, f.Mean, f.P99, f.Capacity, f.Carried)
				}
			}
		}
	}
}

func TestAnOverloadLoggedAtItsEndsIsReplayedFromItsStarts(t *testing.T) {
	text := pool{even, []float64{60, 400}, 0}.log(1, nginxLine)
	moved, asLogged := read(t, text, trace.Options{}).Summary, read(t, text, trace.Options{Latency: "none"}).Summary
	if moved.PeakRate < 400 || moved.PeakRate > 500 || asLogged.PeakRate > 220 || asLogged.Fit != nil {
		t.Errorf("the peak is %v, and %v as logged", moved.PeakRate, asLogged.PeakRate)
	}
}

func TestACalmLogKeepsItsTimesUnlessAsked(t *testing.T) {
	text := strings.Repeat(nginxLine(time.Unix(1710334800, 0), 3)+"\n", 30)
	for logged, want := range map[string]int64{"": 1710334803, "start": 1710334803, "end": 1710334800} {
		if got := read(t, text, trace.Options{Logged: logged}).Summary.Start.Unix(); got != want {
			t.Errorf("logged at %q: it starts at %d", logged, got)
		}
	}
}

func TestOptionsAboutTheCountOfK6ReadThat(t *testing.T) {
	text := "metric_name,timestamp,metric_value\n" + strings.Repeat("http_reqs,1710334800,1\nhttp_req_duration,1710334800,250\n", 30)
	for _, o := range []trace.Options{{Where: "metric_name=http_reqs"}, {Cost: "metric_value"}, {Latency: "none"}} {
		if s := read(t, text, o).Summary; s.Requests != 30 || s.Cost > 30 || s.Fit != nil {
			t.Errorf("%+v: got %+v", o, s)
		}
	}
}

func TestLatenciesOfManyFormats(t *testing.T) {
	const access = `10.0.0.1 - - [13/Mar/2024:13:00:00 +0000] "GET / HTTP/1.1" `
	// Each has a header, a request that took 250 ms, and maybe a quick one that was not served.
	for name, c := range map[string][3]string{
		"nginx":       {"", access + `200 5 "-" "x" rt=0.250 urt="0.100"`, access + `429 5 "-" "x" rt=0.000`},
		"ingress":     {"", access + `200 5 "-" "x" 81 0.250 [shop] [] 10.0.0.2:80 5 0.100 200 1f`},
		"Traefik":     {"", access + `200 5 "-" "x" 7 "shop" "http://10.0.0.2" 250ms`},
		"Envoy":       {"", `[2024-03-13T13:00:00.000Z] "GET / HTTP/1.1" 200 - 0 70 250 8 "-" "curl"`},
		"HAProxy":     {"", `10.1.1.1:5000 [13/Mar/2024:13:00:00.000] web shop/a 0/0/1/8/250 200 70 - - ---- 1/1/0/0/0 0/0 "GET / HTTP/1.1"`},
		"ALB":         {"", `h2 2024-03-13T13:00:01.500000Z a 10.1.1.1:5 10.0.0.1:80 0.001 0.250 0.002 200 200 9 70 "GET / HTTP/2.0"`, `h2 2024-03-13T13:00:01.500000Z a 10.1.1.1:5 - -1 -1 -1 460 - 9 70 "GET / HTTP/2.0"`},
		"Gatling":     {"", "REQUEST\t\ta\t1710334800000\t1710334800250\tOK\t ", "REQUEST\t\ta\t1710334800000\t1710334800001\tKO\t "},
		"IIS":         {"#Fields: date time sc-status time-taken", "2024-03-13 13:00:00 200 250", "2024-03-13 13:00:00 503 1"},
		"CloudFront":  {"#Fields: date time x-edge-location time-taken", "2024-03-13\t13:00:00\tLHR\t0.250"},
		"JMeter":      {"timeStamp,elapsed,label,responseCode,Latency", "1710334800000,250,a,200,9", "1710334800000,1,a,500,1"},
		"k6":          {"metric_name,timestamp,metric_value", "http_req_duration,1710334800,250.000", "http_reqs,1710334800,1.000"},
		"Caddy":       {"", `{"ts":1710334800.5,"request":{"uri":"/"},"duration":0.25,"status":200}`},
		"Traefik too": {"", `{"time":"2024-03-13T13:00:00Z","RequestCount":1,"DownstreamStatus":200,"Duration":250000000}`},
		"with units":  {"time,path,duration", "2024-03-13 13:00:00,/,0.25s", "2024-03-13 13:00:00,/"},
	} {
		if f := read(t, c[0]+"\n"+strings.Repeat(c[1]+"\n"+c[2]+"\n", 30), trace.Options{}).Summary.Fit; f == nil || f.Mean != 0.25 || f.Timed != 30 {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}

func TestLatenciesAsSpreadsheetsWriteThem(t *testing.T) {
	table := func(cells ...string) string {
		return "time;latency_ms\n" + strings.Repeat("2024-03-13 13:00:00;"+strings.Join(cells, "\n2024-03-13 13:00:00;")+"\n", 30)
	}
	for _, cells := range [][]string{{"1250,0"}, {"1250.0"}, {"1.250", "1250,0"}, {"1,25 s"}, {"1250", "-1"}} {
		if f := read(t, table(cells...), trace.Options{}).Summary.Fit; f == nil || f.Mean != 1.25 {
			t.Errorf("%q: got %+v", cells, f)
		}
	}
	if s := read(t, table("1250", "slow"), trace.Options{}).Summary; !strings.Contains(strings.Join(s.Notes, ""), "left out of any fit: 30, from line 3") {
		t.Errorf("got %+v", s)
	}
	if _, err := trace.Read(t.Context(), "a", strings.NewReader(table("1.250")), trace.Options{}); err == nil || !strings.Contains(err.Error(), "--trace.decimal") {
		t.Errorf("got %v for a number that could be either", err)
	}
}

func TestTheUnitOfLatenciesIsNeverGuessed(t *testing.T) {
	text := "time,duration\n" + strings.Repeat("2024-03-13 13:00:00,250\n", 30)
	if s := read(t, text, trace.Options{}).Summary; s.Fit != nil || !strings.Contains(strings.Join(s.Notes, ""), "--trace.latency-unit") {
		t.Errorf("got %+v", s)
	}
	if f := read(t, text, trace.Options{LatencyUnit: time.Millisecond}).Summary.Fit; f.Mean != 0.25 {
		t.Errorf("got %+v", f)
	}
}
