// Package etcdstore keeps flyball's shared state in etcd. Under one prefix it holds:
//
//	control/settings/NAME   a wire.Setting, written by the leading controller when the policy changes
//	control/limits/NAME     a wire.Limit, which replaces the setting's own unless it is older
//	control/overrides/SLOT  a wire.Override, written by an operator, under a lease that ends with it
//	control/leader/current  the leading controller, under a lease
//	control/file            the File that the settings came from
//	control/published       present once a leader has written every setting
//	agents/ID               a wire.Report, under the agent's lease
//	agents/ID/receipt       a wire.Receipt, under the same lease
//	agents/ID/guards        a wire.Guards, under the same lease, once a guard has had traffic
//	agents/ID/loads/NAME    one entry of the report that has changed since, under the same lease
//	agents/ID/guards/NAME   likewise, of the guards
//	agents/ID/seen          present until some minutes after the agent is lost, under a lease of its own
//	controllers/ID          a Stance, under a lease, while any controller's file is not the published one
//	decisions/NAME          the reason for a setting, written by the leading controller
//	file-refused            present while the leader's policy file has a mistake, under its lease
//	history/KIND/TIME       an Event
//
// Every call has a deadline of its own, and a Store outlives any outage of etcd.
package etcdstore

// DefaultPrefix is where the keys go unless Config says otherwise.
const DefaultPrefix = "/flyball/"

// The layout, relative to the prefix.
const (
	ControlDir   = "control/"
	SettingsDir  = ControlDir + "settings/"
	LimitsDir    = ControlDir + "limits/"
	OverridesDir = ControlDir + "overrides/"
	FileKey      = ControlDir + "file"
	LeaderKey    = ControlDir + "leader/current"
	// PublishedKey tells a policy that was removed from one that etcd has lost: only while
	// this key holds Published does the absence of a setting mean anything.
	PublishedKey = ControlDir + "published"
	AgentsDir    = "agents/"
	StancesDir   = "controllers/"
	HistoryDir   = "history/"

	receiptSuffix = "/receipt"
	guardsSuffix  = "/guards"
	seenSuffix    = "/seen"
	// Each of these sorts after its whole record, which a listing therefore gives first.
	loadsInfix     = "/loads/"
	guardsInfix    = "/guards/"
	fileRefusedKey = "file-refused"
)

// Published is the value of PublishedKey. Any other is a stray write, and vouches for nothing.
const Published = `{"version":1}`
