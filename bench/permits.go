package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/flyball/flyball/bench/internal/scope"
)

// acquires ends each permit as soon as it has it. The same agent's /v1/check is the baseline.
func acquires(t *scope.T) []contender {
	addr, keys := startSidecar(t, guardOn), userKeys(1000)
	var checks, acquires [][]byte
	for _, key := range keys {
		checks = append(checks, request("/v1/check?policy=p0&key="+key, "", ""))
		acquires = append(acquires, request("/v1/acquire?policy=p0&key="+key, "", ""))
	}
	both := exchangesPerSecond(addr, func(out io.Writer, in *bufio.Reader, n int) error {
		if _, err := out.Write(acquires[n%len(acquires)]); err != nil {
			return err
		}
		if _, err := in.Peek(1); err != nil {
			return err
		}
		answer, _ := in.Peek(in.Buffered()) // it is small, and sent in one piece
		_, permit, _ := bytes.Cut(answer, []byte(`"permit":"`))
		permit, _, found := bytes.Cut(permit, []byte(`"`))
		if !found {
			return fmt.Errorf("no permit in %q", answer)
		}
		done := request("/v1/done?permit="+string(permit), "", "")
		if err := skipResponse(in); err != nil {
			return err
		}
		return exchange(out, in, done)
	})
	return []contender{
		{"flyball", func(t *scope.T) float64 { return 2 * both(t) }},
		{"its /v1/check", requestsPerSecond(addr, checks...)},
	}
}
