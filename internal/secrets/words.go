package secrets

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// secretEndings end the names of the settings, keys and arguments whose value
// is a secret. "token" alone would take in insert_deduplication_token.
var secretEndings = []string{
	"password", "passwd", "secret", "secret_key", "secret_access_key", "account_key", "api_key", "private_key",
	"key_pem", "key_hex", "session_token", "access_token", "auth_token", "oauth_token", "bearer_token",
	"refresh_token", "nats_token", "credential", "credentials", "auth_header", "authorization",
}

// pairKeys are further keys of a secret in a connection string or a URL.
var pairKeys = []string{"pwd", "accountkey", "sharedaccesssignature", "sig", "signature", "token", "apikey"}

var (
	// A password ends at the last @ before the host. It may hold a slash that
	// was not escaped, unless what comes before the slash is a port.
	urlPassword = regexp.MustCompile(`://[^\s:/]*:((?:[^\s/?]*[^\s/?\d][^\s/?]*|\d+)|\d*[^\s\d/?@'"][^\s@'"]*)@`)
	secretPair  = regexp.MustCompile(`(?i)(?:` + strings.Join(secretEndings, "|") +
		`|\b(?:` + strings.Join(pairKeys, "|") +
		`))=(\{[^}]*\}|[^\s;&'"\\=][^\s;&'"]*)`)
	// escapedKey is a map's key inside a string, with no telling where its value ends.
	escapedKey = regexp.MustCompile(`(?is)(?:` + strings.Join(secretEndings, "|") +
		`|param_\w+)(?:\\+['"]|'')['\\]*\s*[:,](.+)`)
)

// triggers are the other words that can lead to a secret, in lower case.
var triggers = slices.Concat(slices.Collect(maps.Keys(calls)), pairKeys, []string{"identified", "collection"})

// triggerTails rules out most words by their last three bytes.
var triggerTails = func() (tails [1 << 15]bool) {
	for _, word := range slices.Concat(triggers, secretEndings) {
		tails[tail(word)] = true
	}
	return tails
}()

// tail ignores letter case. A word of two bytes has a blank before them.
func tail(word string) int {
	n := len(word)
	code := int(word[n-2]&31)<<5 | int(word[n-1]&31)
	if n > 2 {
		code |= int(word[n-3]&31) << 10
	}
	return code
}

// wordBytes is a table, since every byte of every job is looked up in it.
var wordBytes = func() (table [256]bool) {
	for c := range byte(128) {
		table[c] = c|0x20-'a' < 26 || c-'0' < 10 || c == '_'
	}
	return table
}()

func isWordByte(c byte) bool { return wordBytes[c] }

func mayTrigger(word string) bool { return len(word) >= 2 && triggerTails[tail(word)] }

func isSecretName(name string) bool {
	return slices.ContainsFunc(secretEndings, func(ending string) bool {
		return len(name) >= len(ending) && strings.EqualFold(name[len(name)-len(ending):], ending)
	})
}

// isParameterName finds the settings that give a placeholder its value, which may be for anything.
func isParameterName(name string) bool {
	const prefix = "param_"
	return len(name) > len(prefix) && name[len(prefix)-1] == '_' && strings.EqualFold(name[:len(prefix)], prefix)
}

func isTrigger(word string) bool {
	return isParameterName(word) ||
		mayTrigger(word) && (isSecretName(word) || slices.ContainsFunc(triggers, func(trigger string) bool {
			return len(trigger) == len(word) && strings.EqualFold(trigger, word)
		}))
}

// nextTrigger returns where the first trigger in text[from:] starts, or -1.
func nextTrigger(text string, from int) int {
	for end := from; end < len(text); end++ {
		start := end
		for end < len(text) && isWordByte(text[end]) {
			end++
		}
		if end-start < 2 {
			continue
		}
		if isTrigger(text[start:end]) {
			return start
		}
		// In a string, \n runs into the word after it.
		if start > 0 && text[start-1] == '\\' && isTrigger(text[start+1:end]) {
			return start + 1
		}
	}
	return -1
}

func mayHoldSecret(text string) bool {
	return nextTrigger(text, 0) >= 0 || strings.Contains(text, "://") && strings.Contains(text, "@")
}
