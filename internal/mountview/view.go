// Package mountview runs a program in a mount namespace of its own, in which it sees a simulated
// machine's topology in sysfs, and perhaps another root folder. It needs root or user namespaces.
package mountview

// A View is what a program sees in place of this machine's files.
type View struct {
	// Driver is the URI of the simulated machine.
	Driver string
	// Root, if not empty, is the root folder. The machine's /dev, /proc and /sys show through.
	Root string
	// Work, if there is a Root, is a folder that the program sees as its /tmp.
	Work string
	// Other, if there is a Root, is a folder that it sees as /mnt. It may be empty.
	Other string
}
