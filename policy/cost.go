package policy

import (
	"errors"
	"fmt"

	"github.com/flyball/flyball/internal/strictyaml"
)

// Cost says where in its answer a request's true cost is found. With the zero value, it is not looked for.
type Cost struct {
	Kind CostKind
	// Name is the response header.
	Name string
}

// CostKind is the part of an answer that a Cost reads.
type CostKind string

// The kinds of Cost.
const (
	LLMTokens      CostKind = "llm_tokens"      // the usage that a model reports
	ResponseHeader CostKind = "response_header" // or a trailer
)

// IsZero reports whether no cost was given.
func (c Cost) IsZero() bool { return c.Kind == "" }

// String writes the cost as a policy file does, such as llm_tokens or response_header:X-Cost.
func (c Cost) String() string { return Source{SourceKind(c.Kind), c.Name}.String() }

// MarshalText implements encoding.TextMarshaler.
func (c Cost) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Cost) UnmarshalText(text []byte) error {
	kind, name := cutKind(text)
	*c = Cost{CostKind(kind), name}
	return c.validate()
}

func (c Cost) validate() error {
	switch {
	case c.Kind == LLMTokens && c.Name == "":
		return nil
	case c.Kind == LLMTokens:
		return errors.New("llm_tokens takes no name; write it alone")
	case c.Kind == ResponseHeader && c.Name != "":
		return Source{FromHeader, c.Name}.validate()
	}
	return fmt.Errorf("unknown cost %s; write llm_tokens or response_header:NAME", strictyaml.Quote(c.String()))
}

func (c *checker) cost() {
	if c.Cost.IsZero() {
		return
	}
	c.Nest("cost", c.Cost.validate())
	if c.Rate.IsZero() {
		c.Add("rate", "is required with cost, and counts in its units")
	}
}
