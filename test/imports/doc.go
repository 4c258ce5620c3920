// Package imports tests the module's source: which packages import which, and what they use of each other.
package imports
