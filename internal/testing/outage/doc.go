// Package outage simulates the real handler through outages, quotas and broken
// tenants, in virtual time. It is all in the tests, which "make outage" runs.
package outage
