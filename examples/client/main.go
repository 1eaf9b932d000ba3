// Client fetches a URL many times at once, as fast as the server's rate limit allows.
package main

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/flyball/flyball/agent/httplimit"
)

func main() {
	url := flag.String("url", "http://127.0.0.1:8080/pay", "what to fetch")
	count := flag.Int("n", 10, "how many times")
	flag.Parse()

	client := &http.Client{Transport: &httplimit.Transport{}, Timeout: 30 * time.Second}
	start := time.Now()
	var calls sync.WaitGroup
	for range *count {
		calls.Go(func() {
			result := fetch(client, *url)
			fmt.Printf("%5.1fs  %s\n", time.Since(start).Seconds(), result)
		})
	}
	calls.Wait()
}

func fetch(client *http.Client, url string) string {
	resp, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err.Error()
	}
	return resp.Status
}
