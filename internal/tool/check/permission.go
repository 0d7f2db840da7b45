package check

import (
	"fmt"
	"strings"

	"github.com/sqskit/sqskit/internal/tool/sam"
)

// need reports those of the actions that the function's role may not take on arn.
func (c *checker) need(target, arn, consequence string, actions ...string) {
	if list := c.denied(arn, actions); list != "" {
		c.report(permission, Error, c.fn.Permissions.Pos, fmt.Sprintf("%s may not call %s on %s", c.fn.ID, list, target), consequence,
			fmt.Sprintf("Allow %s on it %s.", list, c.say.allow))
	}
}

// needKey is need for the customer's key of a queue, if it has one.
func (c *checker) needKey(q *sam.Queue, consequence string, actions ...string) {
	key, target := q.Key.Value, "the KMS key of "+q.ID
	if !c.known(target, q.Pos, q.Key.Err) || key.Ref == "" {
		return
	}
	arn := key.Ref
	if strings.Contains(arn, "alias/") {
		arn = "" // a policy names the key behind the alias
	} else if !strings.HasPrefix(arn, "arn:") {
		arn = c.nearbyARN("kms", "key/"+arn)
	}
	if key.PolicyRead {
		c.need(target, arn, consequence, actions...)
	} else if list := c.denied(arn, actions); list != "" {
		c.report(permission, Warning, c.fn.Permissions.Pos, fmt.Sprintf("the role of %s does not allow %s on %s", c.fn.ID, list, target), consequence,
			fmt.Sprintf("Allow %s on it %s. The key's own policy, which was not read, may allow it already.", list, c.say.allow))
	}
}

// denied lists the actions that are certainly not allowed on arn, and reports any doubt.
func (c *checker) denied(arn string, actions []string) string {
	var denied []string
	var doubts []error
	for _, action := range actions {
		if ok, err := c.allows(c.fn, action, arn); err != nil {
			doubts = append(doubts, err)
		} else if !ok {
			denied = append(denied, action)
		}
	}
	c.known("the permissions of "+c.fn.ID, c.fn.Permissions.Pos, doubts...)
	return strings.Join(denied, ", ")
}

// nearbyARN returns the ARN of a resource in the function's own account and region.
func (c *checker) nearbyARN(service, resource string) string {
	parts := append(strings.Split(c.fn.ARN, ":"), make([]string, 5)...)[:5]
	parts[2] = service
	return strings.Join(append(parts, resource), ":")
}
