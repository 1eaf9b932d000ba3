package trace_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/sim/trace"
)

// sameRequests has many logs of two requests for /cart, at 13:00:00 and 13:00:02 UTC on 13 March 2024.
func sameRequests() map[string]string {
	return map[string]string{
		"ALB": `h2 2024-03-13T13:00:01.500000Z app/shop/1f 10.1.1.1:5000 10.0.0.1:80 0.000 1.5 0.000 200 200 9 70 "GET https://shop.test:443/cart?a=1 HTTP/2.0" "a b" - - arn "Root=1" "-" "-" 0 2024-03-13T13:00:00.000000Z "forward"
http 2024-03-13T13:00:02.100000Z app/shop/1f 2001:db8::1:5001 - -1 -1 -1 503 - 9 70 "GET http://shop.test:80/cart HTTP/1.1" "-" - - arn "Root=2" "-" "-" 0 2024-03-13T13:00:02.000000Z "forward"`,
		"Classic ELB": `2024-03-13T13:00:00.000000Z shop 10.1.1.1:5000 10.0.0.1:80 0.00007 0.001 0.00005 200 200 0 29 "GET http://shop.test:80/cart HTTP/1.1" "curl" - -
2024-03-13T13:00:02.000000Z shop 10.1.1.2:5000 10.0.0.1:80 0.00007 0.001 0.00005 200 200 0 29 "GET http://shop.test:80/cart HTTP/1.1" "curl" - -`,
		"HAProxy": `Mar 13 12:59:00 lb haproxy[7]: Proxy web started.
Mar 13 13:00:00 lb haproxy[7]: 10.1.1.1:5000 [13/Mar/2024:13:00:00.000] web~ shop/a 0/0/1/8/9 200 70 - - ---- 1/1/0/0/0 0/0 {shop.test|a b} "GET /cart?a=1 HTTP/1.1"
Mar 13 13:00:01 lb haproxy[7]: 10.1.1.3:5000 [13/Mar/2024:13:00:01.000] web/1: SSL handshake failure
10.1.1.2:5000 [13/Mar/2024:13:00:02.000] web shop/<NOSRV> 0/-1/-1/-1/0 503 +70 - - SC-- 1/1/0/0/0 0/0 "GET https://shop.test/cart HTTP/2.0"`,
		"Envoy": `[2024-03-13T13:00:00.000Z] "GET /cart HTTP/1.1" 200 - 0 70 9 8 "-" "curl" "1f" "shop.test" "10.0.0.1:80"
[2024-03-13T13:00:02.000Z] "GET /cart HTTP/1.1" 503 UH 0 70 9 - "-" "curl" "2f" "shop.test" "-"`,
		"Gatling 3": "ASSERTION\tAAEB\nRUN\tShop\tshop\t1710334790000\t \t3.9.5\n" + strings.Repeat("USER\tbuy\tSTART\t1710334795000\n", 60) +
			"REQUEST\t\t/cart\t1710334800000\t1710334800900\tOK\t \nGROUP\tg\t1710334800000\t1710334800900\t900\tOK\n" +
			"REQUEST\tg\t/cart\t1710334802000\t1710334802900\tKO\tfound 503\nERROR\tno cart\t1710334803000\nUSER\tbuy\tEND\t1710334809000\n",
		"Gatling 2": "Shop\tshop\tRUN\t1710334790000\t \t2.0\nbuy\t1\tUSER\tSTART\t1710334795000\t0\n" +
			"buy\t1\tREQUEST\t\t/cart\t1710334800000\t1710334800001\t1710334800800\t1710334800900\tOK\t \n" +
			"buy\t1\tREQUEST\t\t/cart\t1710334802000\t1710334802001\t1710334802800\t1710334802900\tOK\t \n",
		"IIS": "#Version: 1.0\n#Date: 2024-03-13 12:00:00\n#Fields: date time c-ip cs-uri-stem time-taken\n" +
			"2024-03-13 13:00:00 10.1.1.1 /cart 9\n2024-03-13 13:00:02 10.1.1.2 /cart 9\n",
		"CloudFront": "#Version: 1.0\n#Fields: date time c-ip cs-uri-stem time-taken\n" +
			"2024-03-13\t13:00:00\t10.1.1.1\t/cart\t0.1\n2024-03-13\t13:00:02\t10.1.1.2\t/cart\t0.1\n",
	}
}

func TestSameRequestsInManyLogs(t *testing.T) {
	for name, text := range sameRequests() {
		t.Run(name, func(t *testing.T) {
			path := "path"
			if strings.HasPrefix(text, "#") {
				path = "cs-uri-stem"
			}
			for _, o := range []trace.Options{{}, {Where: path + "=/cart"}} {
				if s := read(t, text, o).Summary; s.Requests != 2 || s.SpanSeconds != 2 || s.Start.Unix() != 1710334800 {
					t.Errorf("got %+v", s)
				}
			}
		})
	}
}

func TestAProxysClientsAreKeysWithoutTheirPorts(t *testing.T) {
	for name, want := range map[string]string{"ALB": "2001:db8::1", "HAProxy": "10.1.1.2", "IIS": "10.1.1.2"} {
		if all := arrivals(t, read(t, sameRequests()[name], trace.Options{}), 1); all[1].Key != want {
			t.Errorf("%s: the second key is %q, want %q", name, all[1].Key, want)
		}
	}
}

func TestARowFarFromTheRestIsNamed(t *testing.T) {
	const rows = "2024-03-13 13:00:00.1,5\n2024-03-13 13:01:00.1,5\n2024-03-13 13:02:00.1,5\n"
	for name, c := range map[string]struct{ text, from, to string }{
		"a year early": {"time,size\n" + rows + "2023-03-13 13:00:00.5,5\n", "line 5", "line 2"},
		"at both ends": {"time,size\n1999-01-01 00:00:01.5,5\n" + rows + "2050-01-01 00:00:01.5,5\n", "line 5", "line 6"},
		"in a series":  {"time,count\n" + rows + "2025-03-13 13:03:00.1,5\n", "line 4", "line 5"},
	} {
		if s := read(t, c.text, trace.Options{}).Summary.Silence; s == nil || s.FromLine != c.from || s.ToLine != c.to {
			t.Errorf("%s: got %+v", name, s)
		}
	}
	for name, c := range map[string]struct{ text, from string }{
		"a row a day": {"time,count\n2024-03-01,5\n2024-03-02,5\n2024-03-03,5\n", ""},
		"cut away":    {"time,size\n" + rows + "2023-03-13 13:00:00.5,5\n", "2024-03-13 00:00"},
	} {
		if s := read(t, c.text, trace.Options{From: c.from}).Summary.Silence; s != nil {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}
