package trace_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/flyball/flyball/sim/trace"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text) // a Buffer cannot fail
	w.Close()
	return b.String()
}

// sameTraffic has many ways to write 1,200 and then 600 requests a minute, from 13:00 UTC on 13 March 2024.
func sameTraffic() map[string]string {
	const plain = "time,count\n2024-03-13 13:00:00,1200\n2024-03-13 13:01:00,600\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	return map[string]string{
		"plain":               plain,
		"gzip":                gzipped(plain),
		"UTF-16":              utf16,
		"BOM, mixed ends":     "\ufefftime,count\r\n2024-03-13 13:00:00,1200\r2024-03-13 13:01:00,600\n",
		"spreadsheet":         "Traffic report\nDate;13.03.2024\n\nTIME;Requests;\n13.03.2024 13:00;1.200,0;\n;;\n13.03.2024 13:01;600,0;\n",
		"grouped":             "time,count\n13 Mar 2024 13:00,1 200\n13 Mar 2024 13:01,600\n",
		"US":                  "Time,Count\n\"3/13/24, 1:00 PM\",\"1,200\"\n\"3/13/24, 1:01 PM\",600.0\n",
		"date and time":       "date\ttime\thits\n2024/03/13\t13:00\t1200\n2024/03/13\t13:01\t600\n",
		"offset":              "when,count\n2024-03-13T18:30:00+05:30,1200\n2024-03-13T08:01:00-0500,600\n",
		"unix date":           "time,count\nWed Mar 13 13:00:00 UTC 2024,1200\nWed Mar 13 13:01:00 UTC 2024,600\n",
		"compact":             "time,count\n202403131300,1200\n202403131301,600\n",
		"no header":           "1710334800000,1200\n1710334860000,600\n",
		"newest first":        "ts,count\n1710334860,600\n1710334800,1200\n",
		"joined files":        "ts,count\n1710334800,1200\nts,count\n1710334860,600\n",
		"two hosts":           "ts,host,count\n1710334800,\"a\nb\",1000\n1710334800,c,200\n1710334860,a,600\n",
		"rate":                "timestamp,rps\n1.710334800e9,20\n1.710334860e9,10\n",
		"rate a minute":       "timestamp,requests/min\n1710334800,1200\n1710334860,600\n",
		"counter, reset":      "ts,http_requests_total\n1710334800,5000\n1710334860,6200\n1710334920,600\n",
		"JSON lines":          `{"@timestamp":"2024-03-13T13:00:00Z","count":1200}` + "\n" + `{"count":"600","@timestamp":"2024-03-13T13:01:00Z"}`,
		"JSON array":          "[\n {\"t\": 1710334800,\n \"count\": 1200},\n {\"t\": 1710334860, \"count\": 600}\n]",
		"Grafana, formatted":  "\ufeffsep=,\r\n\"Time\",\"Requests\"\r\n2024-03-13 13:00:00,1.20 K\r\n2024-03-13 13:01:00,600\r\n",
		"Grafana, with units": "Time,checkout\n2024-03-13 13:00:00,1.2K req/m\n2024-03-13 13:01:00,600 req/m\n",
		"Grafana, a query":    "Time,sum(rate(http_requests_total[5m]))\n1710334800000,20\n1710334860000,10\n",
		"Kibana":              "\"@timestamp per minute\",\"Count of records\"\n\"2024-03-13 13:00\",1200\n\"2024-03-13 13:01\",600\n",
		"CloudWatch":          "Id,m1\nStatusCode,Complete\nMessages,\nLabel,RequestCount\n2024/03/13 13:00:00,1200\n2024/03/13 13:01:00,600\n",
		"Datadog":             "query,group,time,value\nq,*,2024-03-13T13:00:00.000Z,1200\nq,*,2024-03-13T13:01:00.000Z,600\n",
		"Splunk":              "\"_time\",count\n2024-03-13T13:00:00.000+0000,1200\n2024-03-13T13:01:00.000+0000,600\n",
		"Azure Monitor":       "TimeGenerated [UTC],count_\n\"3/13/2024, 1:00:00.000 PM\",1200\n\"3/13/2024, 1:01:00.000 PM\",600\n",
		"NGINX Plus": `{"nginx_version":"1","timestamp":1710334800000,"requests":{"total":5}}` + "\n" +
			`{"nginx_version":"1","timestamp":1710334860000,"requests":{"total":1205}}` + "\n" +
			`{"nginx_version":"1","timestamp":1710334920000,"requests":{"total":1805}}`,
		"Locust": "Timestamp,Name,Requests/s,Total Request Count\n1710334800,Aggregated,0,0\n1710334860,/a,1,7\n" +
			"1710334860,Aggregated,3,1200\n1710334920,Aggregated,9,1800\n",
		"Prometheus rates": `{"status":"success","data":{"resultType":"matrix","result":[` +
			`{"metric":{"a":"1"},"values":[[1710334800,"15"],[1710334860,"10"]]},{"metric":{"a":"2"},"values":[[1710334800,"5"],[1710334860,"NaN"]]}]}}`,
		"Prometheus counters": `{"status":"success","data":{"resultType":"matrix","result":[` +
			`{"metric":{"__name__":"x_total","a":"1"},"values":[[1710334800,"9000"],[1710334860,"10200"],[1710334920,"10700"]]},` +
			`{"metric":{"__name__":"x_total","a":"2"},"values":[[1710334860,"50"],[1710334920,"150"]]}]}}`,
	}
}

func TestSameTrafficInManyForms(t *testing.T) {
	for name, text := range sameTraffic() {
		t.Run(name, func(t *testing.T) {
			s := read(t, text, trace.Options{}).Summary
			if s.Requests != 1800 || s.SpanSeconds != 120 || s.PeakRate != 20 || s.Start.Unix() != 1710334800 {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func TestPerRequestFormats(t *testing.T) {
	for format, text := range map[string]string{
		"access log": `10.0.0.1 - - [13/Mar/2024:14:00:02 +0100] "GET /a?b HTTP/1.1" 200 - "-" "x [y] \"z"` + "\n" +
			`::1 - ann [13/Mar/2024:14:00:00 +0100] "-" 400 0`,
		"Traefik JSON lines": `{"RequestCount":71,"DownstreamStatus":200,"time":"2024-03-13T13:00:00Z"}` + "\n" +
			`{"RequestCount":72,"DownstreamStatus":200,"time":"2024-03-13T13:00:02Z"}`,
		"W3C extended log": "#Version: 1.0\n#Fields: date time c-ip\n2024-03-13\t13:00:00\t10.0.0.1\n2024-03-13\t13:00:02\t10.0.0.1\n",
		"CSV":              "timestamp,request_duration_seconds,request_time_s\n1710334800,0.5,0.5\n1710334802,0.25,0.25\n",
		"JMeter CSV":       "timeStamp,elapsed,label,responseCode\n1710334802000,5,\"a,b\",200\n1710334800000,9,c,500\n",
		"k6 CSV":           "metric_name,timestamp,metric_value\nhttp_reqs,1710334800,1\nvus,1710334801,9\nhttp_reqs,1710334802,1\n",
		"k6 JSON lines": `{"type":"Metric","metric":"http_reqs","data":{}}` + "\n" +
			`{"type":"Point","metric":"http_reqs","data":{"time":"2024-03-13T13:00:00Z","value":1}}` + "\n" +
			`{"type":"Point","metric":"http_reqs","data":{"time":"2024-03-13T13:00:02Z","value":1}}`,
		"Mooncake JSON lines": `{"timestamp":0,"input_length":1,"output_length":1}` + "\n" + `{"timestamp":2000}`,
	} {
		if s := read(t, text, trace.Options{}).Summary; s.Format != format || s.Requests != 2 || s.SpanSeconds != 2 {
			t.Errorf("%s: got %+v", format, s)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	ramp := "ts,value\n"
	for i := range 12 {
		ramp += fmt.Sprintf("%d,%d\n", 1710334800+i, 100+i)
	}
	for _, c := range []struct{ text, want string }{
		{"", "empty"},
		{"\x00\x01\x02", "not text"},
		{"time,count\n", "no rows"},
		{"a,b\nc,d\n", "--trace.time"},
		{"time,count\n2024-03-13,5\n2024-02-30,5\n", `line 3: column "time": "2024-02-30": no such date`},
		{"time,count\n2024-03-13,5\n2024-03-14,-5\n", `line 3: column "count": "-5" is not a number`},
		{"time,count\n2024-03-13,5\n2024-03-14,1,200\n", "line 3: 3 cells where there are 2 columns"},
		{"time,count\n2024-03-13,5\n2024-03-14,\"5\n", "line 3: a quote is never closed"},
		{"time,count\n01/02/2024,5\n02/02/2024,5\n", `"01/02/2024" on line 2 is ambiguous: give --trace.date-order`},
		{"time;count\n2024-03-13;1.200\n2024-03-14;5\n", `"1.200" on line 2 is ambiguous: give the decimal mark`},
		{"time,count\n2024-03-13 10:00 IST,5\n", "--trace.zone"},
		{"time,count\n1.71033E+12,5\n", "lost digits"},
		{"time,user\n1710334800000,a\n1710334801,b\n", "line 3"},
		{"time,user\n0,a\n130,b\n", "--trace.time-unit"},
		{"time,orders\n2024-03-13,5\n2024-03-14,7\n2024-03-15,2\n", "evenly spaced"},
		{"time,load\n1710334800.02,5\n1710334810.05,7\n1710334820.01,2\n1710334830.11,2\n", "evenly spaced"},
		{"time,load\n2024-03-13 10:00,5\n2024-03-13 10:05,7\n2024-03-13 10:07,2\n2024-03-13 10:20,2\n", "whole minute"},
		{"date,user\n2024-03-13,a\n2024-03-13,b\n", "no time of day"},
		{"Time,Value\n1710334800,20.5\n1710334860,9.25\n", "--trace.kind=rate"},
		{"created_at,time_ms\n2024-03-13 10:00:01,52\n2024-03-13 10:00:03,17\n", `such as "created_at", with --trace.time`},
		{"time,count,rps\n2024-03-13,5,1\n", "--trace.value"},
		{ramp, "running total"},
		{"ts,counter\n1,900\n2,5\n3,901\n4,6\n5,902\n6,7\n", "--trace.key"},
		{"{\"ts\":1710334800}\n{\"ts\":17103", "line 2: not valid JSON"},
		{`[{"ts":1710334800}`, "not closed"},
		{`{"status":"error","errorType":"bad_data","error":"parse error"}`, "parse error"},
		{gzipped(minutes)[:40], "unexpected EOF"},
		{minutes + strings.Repeat("9", 5<<20), "line 6 is longer than 4 MiB"},
	} {
		_, err := trace.Read(t.Context(), "f.csv", strings.NewReader(c.text), trace.Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.HasPrefix(err.Error(), "f.csv: ") {
			t.Errorf("%.60q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestAChosenColumnIsARateIfAnythingSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		unit time.Duration
		want float64
	}{
		"sum(rate(http_requests_total[5m]))": {0, 1800},
		"checkout_rps":                       {0, 1800},
		"orders/s":                           {0, 1800},
		"rate of orders per hour":            {0, 0.5},
		"value":                              {time.Second, 1800},
		"requests per 5 minutes":             {0, 30},
		"orders":                             {0, 30},
	} {
		text := "time," + name + "\n1710334800,20\n1710334860,10\n"
		if s := read(t, text, trace.Options{Value: name, RateUnit: c.unit}).Summary; s.Requests != c.want {
			t.Errorf("%s: %v requests, want %v", name, s.Requests, c.want)
		}
	}
}

func TestAnIncreaseNeedsItsRange(t *testing.T) {
	const name = "sum(increase(http_requests_total[5m]))"
	const text = "time," + name + "\n1710334800,6000\n1710334860,3000\n"
	if _, err := trace.Read(t.Context(), "f", strings.NewReader(text), trace.Options{Value: name}); err == nil || !strings.Contains(err.Error(), "--trace.rate-unit") {
		t.Errorf("got %v, want to be asked for the range", err)
	}
	if s := read(t, text, trace.Options{Value: name, Kind: "rate", RateUnit: 5 * time.Minute}).Summary; s.Requests != 1800 {
		t.Errorf("%v requests, want 1800", s.Requests)
	}
}

func TestTheKeyOfALogIsItsClient(t *testing.T) {
	for who, want := range map[string]string{
		"10.0.0.1 - - ":                        "10.0.0.1",
		"host.example - Ann Lee ":              "host.example",
		"shop.example:443 10.0.0.1 - - ":       "10.0.0.1",
		"2024-03-13T13:00:00.5Z 10.0.0.1 - - ": "10.0.0.1",
		"web-1  | ::1 - - ":                    "::1",
		"10.0.0.1, 10.0.0.2 - - ":              "10.0.0.1",
		"":                                     "",
	} {
		tr := read(t, who+`[13/Mar/2024:14:00:02 +0100] "GET / HTTP/1.1" 200 1`, trace.Options{})
		if _, keyed := tr.Summary.Columns["key"]; arrivals(t, tr, 1)[0].Key != want || keyed != (want != "") {
			t.Errorf("%q: got %+v and columns %v, want the key %q", who, arrivals(t, tr, 1), tr.Summary.Columns, want)
		}
	}
}

func TestALateRowSettlesTheDateOrder(t *testing.T) {
	const text = "date,count\n11/03/2024,1\n12/03/2024,2\n13/03/2024,3\n"
	if s := read(t, text, trace.Options{}).Summary; s.Start.Month() != time.March || s.SpanSeconds != 3*86400 {
		t.Errorf("got %+v", s)
	}
	pipe := io.MultiReader(strings.NewReader(text))
	if _, err := trace.Read(t.Context(), "pipe", pipe, trace.Options{}); err == nil || !strings.Contains(err.Error(), "--trace.date-order") {
		t.Errorf("a stream cannot be read again, so it should ask for the order: got %v", err)
	}
}

func TestRowsThatAreLeftOutAreReported(t *testing.T) {
	s := read(t, minutes+"Total,216\n#N/A,4\n2024-03-01 10:05,\n", trace.Options{SkipBad: true}).Summary
	said := strings.Join(append(s.Bad, s.Notes...), "\n")
	if s.Requests != 216 || s.BadRows != 1 || !strings.Contains(said, "line 6") || !strings.Contains(said, "line 7") || !strings.Contains(said, "line 8") {
		t.Errorf("got %+v", s)
	}
}

func TestALineEndingMayStraddleTwoReads(t *testing.T) {
	const rows, row = 10_000, "1710334800000,a\r\n" // more than one read takes
	for pad := range len(row) {
		text := "time,user" + strings.Repeat(" ", pad) + "\r\n" + strings.Repeat(row, rows) + "bad,a"
		if s := read(t, text, trace.Options{SkipBad: true}).Summary; s.Rows != rows || !strings.HasPrefix(s.Bad[0], "line 10002:") {
			t.Errorf("with %d spaces: %d rows, and %q", pad, s.Rows, s.Bad)
		}
	}
}

func TestZoneCoversAChangeOfClocks(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Skip(err)
	}
	s := read(t, "time\n2024-03-31 01:59:59\n2024-03-31 03:00:01\n", trace.Options{Zone: paris}).Summary
	if s.SpanSeconds != 2 {
		t.Errorf("span is %v s, want 2", s.SpanSeconds)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(strings.Repeat(nginxLine(time.Unix(1710334800, 0).UTC(), 0.25)+"\n", 25), false) // enough to fit a service
	for _, text := range sameTraffic() {
		f.Add(text, false)
	}
	for _, text := range sameRequests() {
		f.Add(text, true)
	}
	f.Add(`h - - [13/Mar/2024:14:00:02 +0100] "GET / HTTP/1.1" 200 1`, true)
	f.Fuzz(func(t *testing.T, text string, skip bool) {
		tr, err := trace.Read(t.Context(), "fuzz", strings.NewReader(text), trace.Options{SkipBad: skip})
		if err != nil {
			return
		}
		defer tr.Close()
		s := tr.Summary
		if !(s.Requests >= 0 && s.SpanSeconds >= 0 && s.PeakRate >= 0) {
			t.Fatalf("got %+v", s)
		}
		if s.Requests < 1e4 {
			if n := float64(len(arrivals(t, tr, 1))); n < s.Requests-1 || n > s.Requests+1 {
				t.Fatalf("replayed %v of %v requests", n, s.Requests)
			}
		}
	})
}

func ExampleRead() {
	const file = "time,rps\n2024-03-01 10:00,5\n2024-03-01 10:01,20\n"
	t, err := trace.Read(context.Background(), "example", strings.NewReader(file), trace.Options{Scale: 2})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer t.Close()
	fmt.Println(t.Summary.Requests, "requests, peaking at", t.Summary.PeakRate, "a second")
	// Output: 3000 requests, peaking at 40 a second
}
