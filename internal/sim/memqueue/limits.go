package memqueue

import (
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// SQS's limits, from
// https://docs.aws.amazon.com/AWSSimpleQueueService/latest/SQSDeveloperGuide/quotas-messages.html
const (
	MaxSize  = 1 << 20 // bytes in a message, and in a batch of them
	MaxBatch = 10      // entries in a batch call

	maxAttributes = 10
	maxDelay      = 900
	maxWait       = 20
	maxVisibility = 12 * 60 * 60
	maxInFlight   = 120_000
	maxMoveRate   = 500
	dedupWindow   = 5 * time.Minute
)

var (
	plainName     = regexp.MustCompile(`^[\w-]+$`)
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	attributeType = regexp.MustCompile(`^(String|Number|Binary)(\..+)?$`)
	decimal       = regexp.MustCompile(`^[+-]?(\d{1,200}\.?\d{0,200}|\.\d{1,200})([eE][+-]?\d{1,3})?$`)
	punctuatedID  = regexp.MustCompile(`^[!-~]+$`)
)

// Size is what a message counts toward [MaxSize].
func Size(e types.SendMessageBatchRequestEntry) int {
	n := len(aws.ToString(e.MessageBody))
	for name, v := range e.MessageAttributes {
		n += len(name) + len(aws.ToString(v.DataType)) + len(aws.ToString(v.StringValue)) + len(v.BinaryValue)
	}
	return n
}

// Check returns the smithy.APIError with which any queue would refuse e.
func Check(e types.SendMessageBatchRequestEntry) error {
	body := aws.ToString(e.MessageBody)
	switch {
	case body == "":
		return refusal("MissingParameter", "the message body is empty")
	case Size(e) > MaxSize:
		return invalid(fmt.Sprintf("the message is %d bytes, and SQS takes at most %d (1 MiB)", Size(e), MaxSize))
	case len(e.MessageAttributes) > maxAttributes:
		return invalid(fmt.Sprintf("the message has %d attributes, and SQS takes at most %d", len(e.MessageAttributes), maxAttributes))
	case e.DelaySeconds < 0 || e.DelaySeconds > maxDelay:
		return invalid(fmt.Sprintf("DelaySeconds must be 0 to %d", maxDelay))
	case !validID(e.MessageGroupId):
		return invalid("a group id must be 1 to 128 ASCII characters, without spaces")
	case !validID(e.MessageDeduplicationId):
		return invalid("a deduplication id must be 1 to 128 ASCII characters, without spaces")
	}
	if bad := forbidden(body); bad != "" {
		return &types.InvalidMessageContents{Message: aws.String("the message body has " + bad + ", which SQS does not allow")}
	}
	for _, name := range slices.Sorted(maps.Keys(e.MessageAttributes)) {
		if fault := attributeFault(name, e.MessageAttributes[name]); fault != "" {
			return invalid(fmt.Sprintf("message attribute %.256q %s", name, fault))
		}
	}
	for name, v := range e.MessageSystemAttributes {
		if name != "AWSTraceHeader" || aws.ToString(v.StringValue) == "" {
			return invalid("the only system attribute that can be sent is a non-empty AWSTraceHeader")
		}
	}
	return nil
}

func validID(id *string) bool {
	return id == nil || len(*id) <= 128 && punctuatedID.MatchString(*id)
}

func attributeFault(name string, v types.MessageAttributeValue) string {
	dataType, value := aws.ToString(v.DataType), aws.ToString(v.StringValue)
	switch {
	case len(name) > 256 || !attributeName.MatchString(name):
		return "needs a name of up to 256 letters, digits, hyphens, underscores and inner dots"
	case reservedName.MatchString(name):
		return "has a prefix that AWS reserves"
	case !attributeType.MatchString(dataType):
		return "needs the data type String, Number or Binary"
	case isBinary(v) && len(v.BinaryValue) == 0, !isBinary(v) && value == "":
		return "has no value"
	case strings.HasPrefix(dataType, "Number") && !decimal.MatchString(value):
		return "is not a number"
	}
	if bad := forbidden(value); bad != "" {
		return "has " + bad + ", which SQS does not allow"
	}
	return ""
}

// forbidden names the first thing in s that is not an XML 1.0 character.
func forbidden(s string) string {
	if !utf8.ValidString(s) {
		return "invalid UTF-8"
	}
	for _, r := range s {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return fmt.Sprintf("the character %U", r)
		}
	}
	return ""
}

// stored copies checked attributes, trimming the zeros of numbers as SQS does.
func stored(attributes map[string]types.MessageAttributeValue) map[string]types.MessageAttributeValue {
	out := maps.Clone(attributes)
	for name, v := range out {
		v = cloneAttribute(v)
		if strings.HasPrefix(*v.DataType, "Number") {
			n, _ := new(big.Rat).SetString(*v.StringValue)
			digits, _ := n.FloatPrec()
			*v.StringValue = n.FloatString(digits)
		}
		out[name] = v
	}
	return out
}
