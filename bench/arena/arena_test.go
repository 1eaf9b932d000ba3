//go:build linux && !race

// These tests pin processes to cores, and the race detector would make their load late.

package main

import (
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

// inArena runs body on an arena, which is gone when it returns.
func inArena(t *testing.T, o options, body func(*scope.T, *arena)) {
	t.Helper()
	if len(allowedCores(t)) < 2 {
		t.Skip("the arena needs two cores")
	}
	if err := scope.Within(t.Output(), func(t *scope.T) { body(t, newArena(t, o)) }); err != nil {
		t.Fatal(err)
	}
}

func serviceNamed(name string) *service {
	all := allServices()
	return &all[slices.IndexFunc(all, func(s service) bool { return s.name == name })]
}

func TestGoodputDoesNotCollapse(t *testing.T) {
	for _, program := range []string{"postgres", "node", "gunicorn"} {
		testserver.Find(t, program)
	}
	// Three times capacity is still an overload if a busy machine made capacity read low. With no
	// limiter, goodput is then under a tenth; a third leaves room for such a machine's stalls.
	const times, least = 3, 1.0 / 3
	inArena(t, options{calm: time.Second, overload: 2500 * time.Millisecond, seed: 1}, func(trial *scope.T, a *arena) {
		for _, name := range []string{"hash-4ms", "mixed", "allocating", "grpc", "postgres", "node", "gunicorn"} {
			s := serviceNamed(name)
			a.prepare(s)
			result := a.runOverload(trial, s, flyball, times)
			t.Logf("%s: goodput %s of %.0f/s", name, percent(result.Goodput), result.Capacity)
			if result.Collapsed || result.Goodput < least {
				t.Errorf("%s collapsed: %+v", name, result)
			}
		}
	})
}

func TestGatewaysKeepTheirGoodput(t *testing.T) {
	for _, program := range []string{"gunicorn", "nginx", "haproxy"} {
		testserver.Find(t, program)
	}
	// With no guard, goodput after the halving is nothing; half leaves room for a busy machine's stalls.
	const least = 0.5
	inArena(t, options{calm: time.Second, overload: 2500 * time.Millisecond, seed: 1}, func(trial *scope.T, a *arena) {
		s := serviceNamed("gunicorn")
		c := a.measureCapacities(trial, s)
		for _, with := range []setup{{gateway: nginx, lost: someLost}, {gateway: haproxy, lost: someLost}} {
			result := a.judgeGateway(s, with, a.runGateway(trial, s, with, c.whole), c)
			if t.Logf("%+v", result); min(result.Goodput, result.HalvedGoodput) < least {
				t.Errorf("behind %s, goodput is under half of capacity", with.gateway)
			}
		}
	})
}
