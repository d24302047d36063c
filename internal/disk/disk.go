// Package disk measures a file system, and keeps a file of reserved space on it.
// It must not know what the space is for.
package disk

// Usage describes the file system that holds a folder.
type Usage struct {
	// Free is what a program without special rights can still write, as in df. Total is zero if the system does not say.
	Free, Total int64
	// volume is equal for two folders on one file system.
	volume string
}
