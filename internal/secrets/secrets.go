// Package secrets hides passwords and keys in queries, and in the errors and
// settings that repeat them, before any of these is stored or shown.
//
// It needs no valid SQL, since a query that fails is logged too. Where it
// cannot tell how far a secret goes, it hides more. Text without a secret is
// returned as it is, after one pass that does not allocate.
package secrets

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// Hidden stands for a secret, as it does in ClickHouse's own logs.
const Hidden = "[HIDDEN]"

const (
	// distinctiveLength is the length from which a piece of a secret is hidden wherever it
	// appears. A shorter piece could be an ordinary word of the message.
	distinctiveLength = 8
	// maxTraced is the most secrets of one query to look for in a message.
	maxTraced = 1000
)

// Mask hides the secrets in ClickHouse SQL.
func Mask(sql string) string { return MaskWith(sql, sqllex.ClickHouse) }

// MaskWith hides the secrets in SQL that is read by the given rules.
func MaskWith(sql string, rules sqllex.Rules) string {
	if !mayHoldSecret(sql) {
		return sql
	}
	return new(masker).sql(sql, rules)
}

// MayHold reports whether text has any word that could lead to a secret.
func MayHold(text string) bool { return mayHoldSecret(text) }

// MaskSetting returns a setting's value as it may be shown.
func MaskSetting(name, value string) string {
	if value != "" && (isSecretName(name) || isParameterName(name)) {
		return Hidden
	}
	if !mayHoldSecret(value) {
		return value
	}
	return new(masker).prose(value)
}

// MaskMessage hides the secrets in an error or any other prose. Query is the
// SQL that it is about, if there is one: a syntax error can quote a password
// with nothing around it to say that it is one.
func MaskMessage(message, query string) string {
	if message != "" && mayHoldSecret(query) {
		var m masker
		// The query may be a client's or a job's, which end strings differently.
		m.sql(query, sqllex.ClickHouse)
		if strings.Contains(query, `\`) {
			m.sql(query, sqllex.Standard)
		}
		message = trace(message, m.found)
	}
	if !mayHoldSecret(message) {
		return message
	}
	return new(masker).prose(message)
}

// trace hides the given secrets wherever message repeats them.
func trace(message string, secrets []string) string {
	slices.SortFunc(secrets, func(a, b string) int { return strings.Compare(b, a) })
	if secrets = slices.Compact(secrets); len(secrets) > maxTraced {
		return Hidden
	}
	var edits scan.Edits
	for _, secret := range secrets {
		escaped := strings.TrimSuffix(sqllex.QuoteString(secret)[1:], "'")
		for _, spelling := range []string{secret, escaped, strings.ReplaceAll(secret, "'", "''")} {
			edits = appendOccurrences(edits, message, spelling)
		}
		// What lies between quotes and backslashes reads the same however often it is escaped.
		for piece := range strings.FieldsFuncSeq(secret, func(r rune) bool {
			return r < ' ' || r == '\'' || r == '\\'
		}) {
			if len(piece) >= distinctiveLength && piece != secret {
				edits = appendOccurrences(edits, message, piece)
			}
		}
	}
	return edits.Apply(message)
}

// appendOccurrences also finds a secret whose end was cut off.
func appendOccurrences(found scan.Edits, message, secret string) scan.Edits {
	head := secret[:min(len(secret), distinctiveLength)]
	for end := 0; head != ""; {
		start := strings.Index(message[end:], head)
		if start < 0 {
			break
		}
		start += end
		end = start + len(head)
		for end < len(message) && end-start < len(secret) && message[end] == secret[end-start] {
			end++
		}
		setApart := start > 0 && strings.IndexByte("'\"`($:=", message[start-1]) >= 0 &&
			(end == len(message) || !isWordByte(message[end]))
		if len(head) == distinctiveLength || setApart {
			found.Replace(start, end, Hidden)
		}
	}
	return found
}
