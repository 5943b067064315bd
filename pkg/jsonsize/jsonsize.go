// Package jsonsize tells, before decoding, how much memory a JSON document could take.
// Its length does not: each "{}," of an array becomes a whole struct.
package jsonsize

const (
	// MaxValues is more than a Workflow of the largest storable size has in practice.
	MaxValues = 100_000
	// BytesPerValue allows for the largest struct that we decode into a slice, and for that slice's growth.
	BytesPerValue = 320
)

// Values counts the array elements and object members of a document. An empty array or object counts as one.
func Values(data []byte) int {
	count, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}
