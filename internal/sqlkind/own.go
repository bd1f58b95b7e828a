package sqlkind

// OwnIDPrefix starts the query_id of a query of clickrunner's own that has to
// run on a client's connection, and so is logged under that one's client_name.
const OwnIDPrefix = "clickrunner-internal-"
