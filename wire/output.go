package wire

import (
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/jackc/pgproto3/v2"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

// The types of the messages that have no body.
const (
	parseComplete      = '1'
	bindComplete       = '2'
	closeComplete      = '3'
	noData             = 'n'
	portalSuspended    = 's'
	emptyQueryResponse = 'I'
	copyDone           = 'c'
)

const (
	severityError = "ERROR"
	severityFatal = "FATAL"
)

// output gathers whole messages for the client. Those that every statement
// sends are written in place; the rest go through pgproto3.
type output struct {
	buf []byte
	// reserved says that no notice may be added to buf now, because rows are being
	// appended to it or a login is still undecided. Notices wait in deferred meanwhile.
	reserved bool
	deferred []byte
	// statuses are ParameterStatus messages, for the next ReadyForQuery.
	statuses []byte
	// charset returns the client's encoding. It is nil before login.
	charset func() pgcharset.Charset

	idle     []byte
	borrowed *[]byte
}

// grow moves to a buffer that holds a chunk of rows.
func (o *output) grow(pool *bufferPool) {
	if o.borrowed == nil {
		o.borrowed = pool.get()
		o.idle, o.buf = o.buf[:0], append(*o.borrowed, o.buf...)
	}
}

// shrink lets go of a large buffer, which must be empty.
func (o *output) shrink(pool *bufferPool) {
	if o.borrowed != nil {
		pool.put(o.borrowed)
		o.buf, o.borrowed = o.idle, nil
	}
	if cap(o.buf) > idleBufferSize {
		o.buf, o.idle = nil, nil
	}
}

// release ends the reservation of buf, and adds the notices that have waited.
func (o *output) release() {
	o.buf, o.deferred, o.reserved = append(o.buf, o.deferred...), nil, false
}

func encode(buf []byte, message pgproto3.BackendMessage) []byte {
	longer, err := message.Encode(buf)
	if err != nil {
		// Only a message of a gigabyte, or of 65,536 columns, fails to encode.
		panic(err)
	}
	return longer
}

func (o *output) send(message pgproto3.BackendMessage) { o.buf = encode(o.buf, message) }

func (o *output) signal(kind byte) { o.buf = append(o.buf, kind, 0, 0, 0, 4) }

// open starts a message, and returns the offset of its length, which seal fills in.
func (o *output) open(kind byte) (start int) {
	o.signal(kind)
	return len(o.buf) - 4
}

func (o *output) seal(start int) {
	binary.BigEndian.PutUint32(o.buf[start:], uint32(len(o.buf)-start))
}

func (o *output) int16(value int) { o.buf = binary.BigEndian.AppendUint16(o.buf, uint16(value)) }

func (o *output) int32(value int) { o.buf = binary.BigEndian.AppendUint32(o.buf, uint32(value)) }

func (o *output) text(value string) { o.buf = append(append(o.buf, o.label(value)...), 0) }

// label returns a name or a message as the client can read it.
func (o *output) label(text string) string {
	if o.charset == nil {
		return pgtypes.ValidText(text)
	}
	return o.charset().Label(pgtypes.ValidText(text))
}

func (o *output) readyForQuery(status TxStatus) {
	o.buf = append(append(o.buf, o.statuses...), 'Z', 0, 0, 0, 5, byte(status))
	o.statuses = nil
}

func (o *output) commandComplete(tag commandTag) {
	start := o.open('C')
	o.buf = append(o.buf, tag.command...)
	if tag.counted {
		o.buf = strconv.AppendInt(append(o.buf, ' '), tag.count, 10)
	}
	o.buf = append(o.buf, 0)
	o.seal(start)
}

// rowDescription sends NoData for nil fields. Nil formats are all text.
func (o *output) rowDescription(fields []pgtypes.Field, formats []pgtypes.Format) {
	if fields == nil {
		o.signal(noData)
		return
	}
	start := o.open('T')
	o.int16(len(fields))
	for i, field := range fields {
		o.text(field.Name)
		o.int32(0) // no table
		o.int16(0) // and no column of it
		o.int32(int(field.Type))
		o.int16(typeSize(field.Type))
		o.int32(int(field.Modifier))
		if formats == nil {
			o.int16(int(pgtypes.TextFormat))
		} else {
			o.int16(int(formats[i]))
		}
	}
	o.seal(start)
}

func typeSize(oid pgtypes.OID) int {
	if known, ok := pgtypes.Lookup(oid); ok {
		return int(known.Size)
	}
	return -1
}

func (o *output) parameterDescription(types []pgtypes.OID) {
	start := o.open('t')
	o.int16(len(types))
	for _, oid := range types {
		o.int32(int(oid))
	}
	o.seal(start)
}

func (o *output) parameterStatus(name, value string) {
	o.statuses = encode(o.statuses, &pgproto3.ParameterStatus{
		Name: o.label(name), Value: o.label(value),
	})
}

// report sends an error about query. Clients log errors, so it has no secrets.
func (o *output) report(severity string, err error, query string) {
	report := sqlstate.Of(err)
	safe := func(text string) string { return o.label(secrets.MaskMessage(text, query)) }
	response := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(report.Code),
		Message: safe(report.Message), Detail: safe(report.Detail), Hint: o.label(report.Hint),
		Where: safe(report.Where), Position: int32(report.Position),
	}
	if errors.Is(err, errResultChanged) {
		// pgjdbc and asyncpg prepare again when they see this routine's name.
		response.Routine = "RevalidateCachedQuery"
	}
	o.send(response)
}

func (o *output) notice(notice sqlstate.Notice) {
	o.deferred = encode(o.deferred, &pgproto3.NoticeResponse{
		Severity: string(notice.Severity), SeverityUnlocalized: string(notice.Severity), Code: string(notice.Code),
		Message: o.label(secrets.MaskMessage(notice.Message, "")),
		Detail:  o.label(notice.Detail), Hint: o.label(notice.Hint),
	})
	if !o.reserved {
		o.release()
	}
}
