// Package policyset makes one set of policies from many files, each of which may have another owner.
//
// [Paths] finds and reads the files. [Merge] is pure: it takes them and the policies in force, and
// decides which files to refuse and what stands in for those.
package policyset
