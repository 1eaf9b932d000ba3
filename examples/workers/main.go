// Command workers calls an API under a quota that all its copies share through Redis.
// Start several: together they send ten requests a second.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/redislimit"
)

func main() {
	file := flag.String("config.file", "examples/workers/flyball.yaml", "the policy file")
	redisURL := flag.String("redis.url", "redis://127.0.0.1:6379", "where the quota is kept")
	url := flag.String("url", "http://127.0.0.1:8080/", "what to fetch")
	count := flag.Int("n", 20, "how many times")
	flag.Parse()
	if err := run(context.Background(), *file, *redisURL, *url, *count); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, file, redisURL, url string, count int) error {
	redis, err := redislimit.New(ctx, redislimit.Config{URL: redisURL})
	if err != nil {
		return err
	}
	defer redis.Close()
	a, err := agent.New(ctx, agent.Config{File: file, Redis: redis})
	if err != nil {
		return err
	}
	defer a.Close()

	client := &http.Client{Transport: &httplimit.Transport{Limiter: a.Limiter("upstream")}, Timeout: time.Minute}
	for range count {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		response.Body.Close()
		fmt.Println(time.Now().Format("15:04:05.000"), response.Status)
	}
	return nil
}
