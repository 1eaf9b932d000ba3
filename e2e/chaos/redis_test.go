package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// slowRedisFaults delay the replies of both servers to either side of the agents' 30 ms timeout.
func (s *site) slowRedisFaults(random *rand.Rand) []fault {
	seed := random.Uint64()
	delay := func(kind string, next func(*rand.Rand) time.Duration) fault {
		return fault{kind, "the way to Redis", onClients, func() {
			s.redisRoute.each(func(p *testserver.Proxy) {
				own := rand.New(rand.NewPCG(seed, 0))
				p.Delay(func() time.Duration { return next(own) })
			})
		}, func() { s.redisRoute.each((*testserver.Proxy).Heal) }}
	}
	return []fault{
		delay("slow Redis", func(r *rand.Rand) time.Duration { return time.Duration(15+r.IntN(26)) * time.Millisecond }),
		delay("jittery Redis", func(r *rand.Rand) time.Duration { return time.Duration(r.ExpFloat64() * float64(10*time.Millisecond)) }),
		delay("stalling Redis", func(*rand.Rand) time.Duration {
			return 100*time.Millisecond - time.Duration(time.Now().Nanosecond()) // the first tenth of each second
		}),
	}
}

func (s *site) redisFaults(random *rand.Rand) []fault {
	outages := []fault{{
		"disconnect Redis", "the way to Redis", onClients,
		func() { s.redisRoute.each((*testserver.Proxy).Cut) }, func() { s.redisRoute.each((*testserver.Proxy).Heal) },
	}}
	for i, r := range s.redis {
		outages = append(outages, processFaults("Redis", i, onClients, r.Process)...)
	}
	for i, f := range outages {
		outages[i].begin = func() {
			s.exposure().outages = 1 // a round's faults overlap
			f.begin()
		}
	}
	return append(outages, s.slowRedisFaults(random)...)
}

// redisEpoch changes with each failover.
func (s *site) redisEpoch() string {
	options, err := redis.ParseFailoverURL(s.redisURL)
	testkit.Must(s.t, err)
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: options.SentinelAddrs[0], ReadTimeout: giveUpAfter})
	defer sentinel.Close()
	primary, err := sentinel.Master(s.t.Context(), options.MasterName).Result()
	testkit.Must(s.t, err)
	return primary["config-epoch"]
}

func (s *site) redisHealthy() bool {
	options, err := redis.ParseFailoverURL(s.redisURL)
	if err != nil {
		return false
	}
	client := redis.NewFailoverClient(options)
	defer client.Close()
	return client.Set(s.t.Context(), "health", "", 0).Err() == nil
}

func (s *site) redisAmiss() string {
	for _, v := range s.services {
		if v.onRedis.Load() < 3 {
			return fmt.Sprintf("agent %d is on its fallback", v.number)
		}
	}
	return ""
}
