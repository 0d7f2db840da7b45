// Package mail has the kinds of job, for both the producer and the consumer.
package mail

import "github.com/sqskit/sqskit/job"

// A User is the payload of Welcome.
type User struct {
	Email string `json:"email"`
}

// An Invoice is the payload of Bill.
type Invoice struct {
	Number string `json:"number"`
	Email  string `json:"email"`
}

// The kinds.
var (
	Welcome = job.Kind[User]{Name: "welcome", Key: func(u User) string { return u.Email }}
	Bill    = job.Kind[Invoice]{Name: "bill", Key: func(i Invoice) string { return i.Number }}
)
