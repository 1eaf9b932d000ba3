package commands

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

func addStatus(app *cli.App) {
	cmd := app.Command("status", "Show each policy's limit and the reason for it. Needs only etcd.")
	asJSON := cmd.Flag("json", "Print JSON, in the form of /api/v1/policies.").Bool()
	file := cmd.Flag("file", "Show only the policies of this file, or of the files in this folder.").PlaceHolder("NAME").String()
	handleWithStore(app, cmd, func(ctx context.Context, env cli.Env, store *etcdstore.Store) error {
		status, err := loop.ReadStatus(ctx, store)
		if err == nil && *file != "" {
			status, err = status.OfFile(*file)
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(env.Stdout, status)
		}
		return printStatus(env.Stdout, status, time.Now())
	})
}

func printStatus(out io.Writer, status loop.Status, now time.Time) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if status.Controller {
		fmt.Fprintf(w, "Leader: %s\n", cli.Plain(status.Leader))
	} else {
		fmt.Fprintf(w, "No controller is running. Agents hold their limits for %v, then ease to each policy's own rate, or to none.\n", policy.Duration(adaptive.Grace))
	}
	fmt.Fprintln(w, applied(status.Agents, "the latest policies and overrides"))
	if status.FileRefused {
		fmt.Fprintln(w, "POLICY FILE REFUSED, so its last edit is not in force. Run `controller check` on it, or read the leader's log.")
	}
	for _, file := range slices.Sorted(maps.Keys(status.RefusedFiles)) {
		fmt.Fprintf(w, "  %s\n", cli.Plain(file+": "+status.RefusedFiles[file]))
	}
	if ids := status.FileDiffers; len(ids) > 0 {
		fmt.Fprintf(w, "POLICY FILES DIFFER. Not in force is the file of: %s. Run `controller check --diff` on it.\n", list(ids))
	}
	if ids := loop.WithoutRedis(status.Agents); len(ids) > 0 {
		fmt.Fprintf(w, "REDIS IS DOWN for %s, so each policy with scope redis is on its fallback there: %s\n", text.Count(len(ids), "agent", "agents"), list(ids))
	}
	if o := status.ShadowAll; o != nil {
		fmt.Fprintf(w, "KILL SWITCH, no policy refuses anything: %s\n", cli.Plain(describeOverride(*o, now)))
	}
	if len(status.Policies) == 0 {
		fmt.Fprintln(w, "No policies are published under this --etcd.prefix.")
		return w.Flush()
	}
	if files := status.Files(); len(files) > 1 {
		fmt.Fprintf(w, "Files, for --file: %s\n", list(files))
	}
	fmt.Fprintln(w, "\nPOLICY\tLIMIT\tOFFERED\tADMITTED\tAGENTS\tGUARD\tREASON")
	var notes []string
	for _, p := range status.Policies {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%s\t%s\n", p.Name, limit(p), text.PerSecond(p.Load.Offered), text.PerSecond(p.Load.Admitted), p.Agents, guard(p), cli.Plain(reasonOf(p)))
		for _, note := range policyNotes(p, now) {
			notes = append(notes, p.Name+": "+cli.Plain(note))
		}
	}
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
	return w.Flush()
}

func limit(p loop.PolicyStatus) string {
	var parts []string
	if !p.Unlimited {
		parts = append(parts, p.Limit.String())
	}
	if p.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("%d in flight", p.Concurrency))
	}
	text := cmp.Or(strings.Join(parts, ", "), "no rate")
	if p.Key != "" {
		text += " per key"
	}
	if p.Scope == policy.Instance && len(parts) > 0 {
		text += " on each agent"
	}
	if p.Shadow {
		text += " (shadow)"
	}
	return text
}

func guard(p loop.PolicyStatus) string {
	if p.Guard == nil {
		return "-"
	}
	return p.Guard.DescribeStates()
}

func guardNotes(g *loop.GuardStatus) (notes []string) {
	if g == nil {
		return nil
	}
	for _, group := range g.Notable() {
		notes = append(notes, fmt.Sprintf("Guard %s on %s (%s). %s", group.State, text.Count(group.Agents, "agent", "agents"), group.Reason, group.Text))
	}
	return append(notes, fmt.Sprintf("Guard's cap %s in flight on each agent; baseline %s.", g.DescribeCaps(), g.DescribeBaselines()))
}

func reasonOf(p loop.PolicyStatus) string {
	switch d := p.Decision; {
	case len(p.Overrides) > 0:
		return string(reason.Overridden)
	case d.Reason == "" || d.Reason == reason.Overridden: // the override has ended since
		return "-"
	case d.Signal != "":
		return fmt.Sprintf("%s (%s)", d.Reason, d.Signal)
	default:
		return string(d.Reason)
	}
}

func policyNotes(p loop.PolicyStatus, now time.Time) (notes []string) {
	for _, o := range p.Overrides {
		if !o.All {
			notes = append(notes, describeOverride(o.Override, now))
		}
	}
	const mostListed = 20
	for _, o := range p.Partial[:min(len(p.Partial), mostListed)] {
		notes = append(notes, describeOverride(o, now))
	}
	if more := len(p.Partial) - mostListed; more > 0 {
		notes = append(notes, fmt.Sprintf("%d more keys are blocked or pinned, which `status --json` lists.", more))
	}
	if d := p.Decision; len(p.Overrides) == 0 && d.Reason != "" && d.Reason != reason.Fixed && d.Reason != reason.Overridden {
		notes = append(notes, fmt.Sprintf("%s (%v ago)", d.Text, max(0, now.Sub(d.Since)).Round(time.Second)))
	}
	notes = append(notes, guardNotes(p.Guard)...)
	var keys []string
	for _, k := range p.RefusedKeys {
		keys = append(keys, fmt.Sprintf("%s (%s)", k.Key, text.PerSecond(k.Rate)))
	}
	if len(keys) > 0 {
		notes = append(notes, "Most refused: "+strings.Join(keys, ", "))
	}
	return notes
}

// applied says how many agents have applied something, and which have not.
func applied(agents []loop.AgentStatus, what string) string {
	if len(agents) == 0 {
		return "No agent is connected to etcd."
	}
	behind, lost := loop.Behind(agents), loop.Lost(agents)
	text := fmt.Sprintf("%d of %s applied %s.", len(agents)-len(behind)-len(lost), text.Count(len(agents), "agent", "agents"), what)
	if len(behind) > 0 {
		text += " Not yet: " + list(behind)
	}
	if len(lost) > 0 {
		text += "\nLost, so either dead or cut off from etcd and enforcing old limits: " + list(lost)
	}
	return text
}

func list(ids []string) string {
	const mostListed = 20
	text := cli.Plain(strings.Join(ids[:min(len(ids), mostListed)], ", "))
	if len(ids) > mostListed {
		text += fmt.Sprintf(" and %d more, which `status --json` lists", len(ids)-mostListed)
	}
	return text
}

func describeOverride(o wire.Override, now time.Time) string {
	text := o.Describe()
	if o.By != "" {
		text += " by " + o.By
	}
	text += fmt.Sprintf(" until %s (%v left)", clock(o.Expires), o.Expires.Sub(now).Round(time.Second))
	if o.Why != "" {
		return text + ": " + o.Why
	}
	return text + "."
}
