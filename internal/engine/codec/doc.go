// Package codec turns messages and stored results into Go values, and back.
// It gives the right value, or an error that names the cause, where
// encoding/json alone would give a wrong or a zero value. It does no I/O.
package codec
