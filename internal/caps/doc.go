// Package caps has the bounds on a policy file that other packages size their own tables by.
package caps
