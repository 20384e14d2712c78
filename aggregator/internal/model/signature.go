package model

import "crypto/sha256"

// Signature stands for a text that describes a state. It is equal only for equal texts, and is quicker to compare and to keep.
type Signature [16]byte

// SignatureOf returns the first half of the text's SHA-256 hash.
func SignatureOf(text string) Signature {
	hash := sha256.Sum256([]byte(text))
	return Signature(hash[:])
}
