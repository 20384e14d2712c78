package model

import "encoding/binary"

// TemplateDigest has a hash of four bytes for each setting of a pod or a template, such as one variable.
// It is empty if the settings are unknown.
type TemplateDigest string

const digestPartBytes = 4

// addedByCluster is the bit of a hash that marks a setting which a pod usually has although its template lacks it.
const addedByCluster = 1

// AppendSetting appends a setting's hash to the bytes of a digest. isUsuallyAdded is set for a default that the cluster gives pods.
func AppendSetting(digest []byte, hash uint32, isUsuallyAdded bool) []byte {
	hash &^= addedByCluster
	if isUsuallyAdded {
		hash |= addedByCluster
	}
	return binary.LittleEndian.AppendUint32(digest, hash)
}

// settings returns each hash, with whether the cluster usually adds that setting.
func (d TemplateDigest) settings() map[uint32]bool {
	settings := map[uint32]bool{}
	for ; len(d) >= digestPartBytes; d = d[digestPartBytes:] {
		part := binary.LittleEndian.Uint32([]byte(d[:digestPartBytes]))
		settings[part&^addedByCluster] = part&addedByCluster != 0
	}
	return settings
}

// IsFrom says whether a pod with this digest was made from a template. A template without a digest is a new one.
// The result is Maybe for a pod that has more settings than the template, since either a webhook has added those or the template has lost them.
func (d TemplateDigest) IsFrom(template TemplateDigest) Match {
	switch {
	case template == "":
		return No
	case d == "":
		return Maybe
	}
	own := d.settings()
	wanted := template.settings()
	for hash := range wanted {
		if _, has := own[hash]; !has {
			return No
		}
	}
	for hash, isUsuallyAdded := range own {
		if _, has := wanted[hash]; !has && !isUsuallyAdded {
			return Maybe
		}
	}
	return Yes
}
