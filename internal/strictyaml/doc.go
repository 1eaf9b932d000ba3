// Package strictyaml decodes YAML that a person wrote, and reports every mistake at once with its
// file, line and field.
//
// Fields are named by their json tags. Unknown, repeated and empty fields are errors, except that
// top-level fields starting with "x-" are skipped, so that anchors have somewhere to live.
// A strict tag may list:
//
//	required  the field must be there
//	positive  zero, which would silently mean the default, is refused
//	percent   a float64 fraction, written as 80%
//	lower     a word from a fixed set, read in any letter case
//	secret    nothing under the field is quoted in an error
//	nullable  the field may be empty, which is the same as leaving it out
//	ignored   the field may hold anything, and is not read
//
// An encoding.TextUnmarshaler reads a single value. A struct or list with a method
// Validate() error has it called once decoded; Problems in its result are placed on their lines.
package strictyaml
