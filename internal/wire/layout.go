package wire

// The keys in etcd, relative to a prefix. Agents follow ControlDir alone, so what is only for
// operators lies outside it, and never wakes them.
//
//	control/settings/NAME   a Setting, written by the leading controller when the policy changes
//	control/limits/NAME     a Limit, which replaces the setting's own unless it is older
//	control/overrides/SLOT  an Override, written by an operator, under a lease that ends with it
//	control/questions/NAME  a Question, written by an operator, who deletes it once agents have answered
//	control/leader/current  the Leader, under a lease
//	control/file            the File that the settings came from
//	control/published       the Marker, once a leader has written every setting
//	agents/ID               a Report, under the agent's lease
//	agents/ID/receipt       a Receipt, under the same lease
//	agents/ID/guards        its Guards, under the same lease, once a guard has had traffic
//	agents/ID/loads/NAME    one entry of the report that has changed since, under the same lease
//	agents/ID/guards/NAME   likewise, of the guards
//	agents/ID/seen          a Seen, until some minutes after the agent is lost, under a lease of its own
//	controllers/ID          a Stance, under a lease, while any controller's file is not the published one
//	decisions/NAME          the Decision behind a setting, written by the leading controller
//	file-refused            the Refusals, while any of the leader's policy files has a mistake, under its lease
//	sources/NAME            the Source of a setting, written by the leading controller
//	history/KIND/TIME       an Event
const (
	ControlDir   = "control/"
	SettingsDir  = ControlDir + "settings/"
	LimitsDir    = ControlDir + "limits/"
	OverridesDir = ControlDir + "overrides/"
	QuestionsDir = ControlDir + "questions/"
	FileKey      = ControlDir + "file"
	LeaderKey    = ControlDir + "leader/current"
	// PublishedKey tells a policy that was removed from one that etcd has lost: only while
	// this key holds the Marker does the absence of a setting mean anything.
	PublishedKey   = ControlDir + "published"
	AgentsDir      = "agents/"
	StancesDir     = "controllers/"
	DecisionsDir   = "decisions/"
	FileRefusedKey = "file-refused"
	SourcesDir     = "sources/"
	HistoryDir     = "history/"
)

// Marker is the record with no fields: the value of a key whose presence is all that it says.
const Marker = `{"version":1}`
