// Package filetree lists the configuration files in a folder, as people and Kubernetes lay them out.
package filetree
