// Package outage is a simulation, in virtual time, of the real handler through
// an outage of its dependency. It is all in the test, which "make outage" runs.
package outage
