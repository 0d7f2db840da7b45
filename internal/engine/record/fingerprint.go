package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Fingerprint returns a digest of payload. For JSON, the order of keys,
// spacing and the escaping of strings make no difference; numbers are compared
// as written.
func Fingerprint(payload []byte) string {
	var value any // JSON of any shape
	dec := json.NewDecoder(bytes.NewReader(payload))
	dec.UseNumber()
	if dec.Decode(&value) == nil && len(bytes.Trim(payload[dec.InputOffset():], " \t\r\n")) == 0 {
		payload, _ = json.Marshal(value) // what was just decoded encodes, with sorted keys
	}
	return Digest(payload)
}

// Digest returns 128 bits of SHA-256, as 32 hex digits.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
