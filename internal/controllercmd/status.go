package controllercmd

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/controller"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

func addStatus(app *cli.App) {
	cmd := app.Command("status", "Show each policy's limit and the reason for it. Needs only etcd.")
	asJSON := cmd.Flag("json", "Print JSON, in the form of /api/v1/policies.").Bool()
	handleWithStore(app, cmd, func(ctx context.Context, env cli.Env, store *etcdstore.Store) error {
		status, err := controller.ReadStatus(ctx, store)
		if err != nil {
			return err
		}
		if *asJSON {
			encoder := json.NewEncoder(env.Stdout)
			encoder.SetIndent("", "  ")
			return encoder.Encode(status)
		}
		return printStatus(env.Stdout, status, time.Now())
	})
}

func printStatus(out io.Writer, status controller.Status, now time.Time) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if status.Controller {
		fmt.Fprintf(w, "Leader: %s\n", plain(status.Leader))
	} else {
		fmt.Fprintf(w, "No controller is running. Agents hold their limits for %v, then ease to each policy's rate.\n", policy.Duration(adaptive.Grace))
	}
	if len(status.Policies) == 0 {
		fmt.Fprintln(w, "No policies are published under this --etcd.prefix.")
		return w.Flush()
	}
	fmt.Fprintln(w, "\nPOLICY\tLIMIT\tOFFERED\tADMITTED\tAGENTS\tREASON")
	var notes []string
	for _, p := range status.Policies {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%s\n", p.Name, limit(p), perSecond(p.Load.Offered), perSecond(p.Load.Admitted), p.Agents, plain(reason(p)))
		if note := note(p, now); note != "" {
			notes = append(notes, p.Name+": "+plain(note))
		}
	}
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
	return w.Flush()
}

func limit(p controller.PolicyStatus) string {
	var parts []string
	if !p.Unlimited {
		parts = append(parts, perSecond(p.Rate))
	}
	if p.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("%d in flight", p.Concurrency))
	}
	text := strings.Join(parts, ", ")
	if p.Key != "" {
		text += " per key"
	}
	if p.Scope == policy.Instance {
		text += " on each agent"
	}
	if p.Shadow {
		text += " (shadow)"
	}
	return text
}

func reason(p controller.PolicyStatus) string {
	switch d := p.Decision; {
	case p.Override != nil:
		return string(adaptive.Overridden)
	case d.Reason == "" || d.Reason == adaptive.Overridden: // the override has ended since
		return "-"
	case d.Signal != "":
		return fmt.Sprintf("%s (%s)", d.Reason, d.Signal)
	default:
		return string(d.Reason)
	}
}

func note(p controller.PolicyStatus, now time.Time) string {
	o, d := p.Override, p.Decision
	if o == nil {
		if d.Reason == "" || d.Reason == adaptive.Fixed || d.Reason == adaptive.Overridden {
			return ""
		}
		return fmt.Sprintf("%s (%v ago)", d.Text, max(0, now.Sub(d.Since)).Round(time.Second))
	}
	text := "In shadow"
	if !o.Pin.IsZero() {
		text = "Pinned at " + o.Pin.String()
	}
	if o.By != "" {
		text += " by " + o.By
	}
	text += fmt.Sprintf(" until %s (%v left)", clock(o.Expires), o.Expires.Sub(now).Round(time.Second))
	if o.Why != "" {
		return text + ": " + o.Why
	}
	return text + "."
}

func perSecond(rate float64) string { return adaptive.Format("", rate) + "/s" }

// plain keeps text from etcd on its line, and from steering the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
