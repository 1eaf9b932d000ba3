package permits

import (
	"strings"
	"testing"
	"time"
)

func TestParseLine(t *testing.T) {
	a, b := strings.Repeat("a", 32), strings.Repeat("b", 32)
	const name = "6f1c2a9e-53b7-4d08-9c41-0e7a5b3d8f26"
	const untimed = -1
	for _, c := range []struct {
		line, permits string
		latency       time.Duration
	}{
		{"<190>Jan  4 10:00:00 web nginx: permit=" + a + " seconds=0.012", a, 12 * ms},
		{"permit=" + a + "," + b + " seconds=1.000, - : 0.250", a + b, 250 * ms},
		{"permit=" + a + " seconds=-", a, untimed},
		{"GET /?permit=" + b + " permit=" + a + " ms=2+1+9+0\n", a, 12 * ms},
		{"permit=" + a + " ms=0+0+-1+0\n", a, untimed},
		{`{"user_id":"permit=,` + a + ` ms=1.5","status":200}`, a, 1500 * time.Microsecond},
		{`{"user_id":"permit=` + name + ` ms=1.5 asking=0.3","status":200}`, name, 1500 * time.Microsecond},
		{`{"user_id":"permit=` + name + ` ms=0.3 asking=0.3","status":502}`, name, untimed},
		{`{"user_id":"permit=` + name + ` ms= asking=","status":0}`, name, untimed},
		{"permit=" + a + " ms=NaN", a, untimed},
		{"permit=" + a + " ms=1e300", a, untimed},
		{"permit=" + a, a, untimed},
		{"permit=- seconds=1", "", time.Second},
	} {
		permits, end := parseLine(c.line)
		if strings.Join(permits, "") != c.permits || end.Untimed != (c.latency == untimed) || *end.Latency != max(0, c.latency) {
			t.Errorf("%s: %v, %v, untimed %v", c.line, permits, *end.Latency, end.Untimed)
		}
	}
}

func FuzzParseLine(f *testing.F) {
	f.Add("permit=" + strings.Repeat("a", 32) + " ms=1+2")
	f.Add("permit=6f1c2a9e-53b7-4d08-9c41-0e7a5b3d8f26 ms=2 asking=1")
	f.Fuzz(func(t *testing.T, line string) {
		if permits, end := parseLine(line); len(permits) > mostPermits || end.Latency != nil && *end.Latency < 0 || end.Cost != nil {
			t.Errorf("%v, %+v", permits, end)
		}
	})
}
