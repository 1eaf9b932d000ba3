package cli

import (
	"os"
	"os/user"
)

// Remarks defines --by and --why, for a command that goes into the history.
func Remarks(f Flagger, by, why *string) {
	f.Flag("why", "The reason, for the history.").PlaceHolder("TEXT").StringVar(why)
	f.Flag("by", "Who is doing this. The default is user@host.").PlaceHolder("NAME").Default(Operator()).StringVar(by)
}

// Operator is who runs this program, as user@host.
func Operator() string {
	if u, err := user.Current(); err == nil {
		return u.Username + "@" + Hostname()
	}
	return Hostname()
}

// Hostname is for people to read, so a stand-in will do.
func Hostname() string {
	if name, err := os.Hostname(); err == nil {
		return name
	}
	return "unknown"
}
