package guard

import "time"

const (
	// A run of unstreamed requests is seldom longer than longestRun times their number for each stream.
	longestRun = 5
	// After blindAfter unstreamed answers with no first token among them, there is nothing to steer by.
	blindAfter = 100
	// After allStreamsAfter first tokens with no unstreamed answer among them, a request that is
	// overtaken is taken to wait still, as it does at a busier server of a pool.
	allStreamsAfter = 500
)

// line tells the requests that wait for their prompt to be read from those that are being answered
// without a stream. Neither has shown a first token, but prompts are read in turn.
type line struct {
	turn uint32 // of the latest admission
	// behind were admitted after the latest request that has had a first token. The server has had time to
	// read presumed of them, as of presumedAt.
	behind     int
	presumed   float64
	presumedAt time.Duration

	perStream  float64 // unstreamed answers under way for each stream, at the latest first token
	unstreamed int     // answers that have ended since then
	streamed   int     // first tokens since the last such answer
}

func (l *line) join() (turn uint32) {
	l.turn++
	l.behind++
	return l.turn
}

// Unstreamed takes the length of a request that ran to completion with no first token.
func (g *Guard) Unstreamed(took time.Duration) {
	if took.Seconds() > g.service.baseline.value { // or it is an error, which took no turn
		g.batch.line.unstreamed++
		g.batch.line.streamed = 0
	}
}

// blind reports whether first tokens are too rare to say anything of the server.
func (b *batch) blind() bool { return b.on && (b.held == 0 || b.line.unstreamed > blindAfter) }

// waiting is how many of the requests in flight may still be in line.
func (g *Guard) waiting() int {
	l := &g.batch.line
	if !g.batch.on || l.streamed > allStreamsAfter {
		return g.inFlight
	}
	return min(g.inFlight, l.behind-int(l.presumed))
}

// presumeRead moves the line on at the server's pace, but no further than unstreamed requests can
// explain the lack of first tokens. Beyond that, the server has stalled.
func (g *Guard) presumeRead(now time.Duration) {
	l := &g.batch.line
	read := l.presumed + g.service.throughput()*(now-l.presumedAt).Seconds()
	l.presumed = min(read, float64(l.behind), longestRun*max(l.perStream, float64(l.unstreamed)))
	l.presumedAt = now
}

// advanceLine takes a first token, whose request has already become a stream.
func (g *Guard) advanceLine(turn uint32, now time.Duration) {
	l := &g.batch.line
	l.behind = min(l.behind, int(l.turn-turn))
	l.streamed++
	l.presumed, l.presumedAt, l.unstreamed = 0, now, 0
	l.perStream = float64(g.inFlight-g.waiting()) / float64(g.batch.streams)
}
