package dialect

import "strings"

var spreads = map[string]string{
	"stddev": "stddevSampStable", "stddev_samp": "stddevSampStable", "stddev_pop": "stddevPopStable",
	"variance": "varSampStable", "var_samp": "varSampStable", "var_pop": "varPopStable",
}

func (a aggregator) spread(value expr) expr {
	a.costs = append(a.costs, stableSpread)
	result := a.of(spreads[a.name], float8Type, a.cast(value, float8Type))
	if value.typ.isFloat() {
		result.sql = "(" + result.sql + " + " + a.undefined(value) + ")"
	}
	if strings.Contains(spreads[a.name], "Samp") {
		result = result.unless(a.countOf(value).sql + " < 2")
	}
	if value.typ.isExact() {
		return a.floatToNumeric(result)
	}
	return result
}

// undefined is NaN if any of a float's values is not finite, and otherwise zero. ClickHouse has a spread of
// 0 for one row.
func (a aggregator) undefined(value expr) string {
	if value.known().units != nil {
		return "0"
	}
	return a.of("sum", float8Type, value.as("abs("+value.sql+" * 0)", float8Type)).sql
}

// regressions are made of the count $1, the covariance $2, and the variances
// $3 and $4 and the means $5 and $6 of x and y.
var regressions = map[string]string{
	"regr_count":     "$1",
	"covar_pop":      "$2",
	"covar_samp":     "if($1 < 2, NULL, $2 * $1 / ($1 - 1))",
	"corr":           "if($3 = 0 OR $4 = 0, NULL, $2 / sqrt($3 * $4))",
	"regr_avgx":      "$5",
	"regr_avgy":      "$6",
	"regr_slope":     "if($3 = 0, NULL, $2 / $3)",
	"regr_intercept": "if($3 = 0, NULL, $6 - $5 * $2 / $3)",
	"regr_r2":        "multiIf($3 = 0, NULL, $4 = 0, 1., $2 * $2 / ($3 * $4))",
	"regr_sxx":       "($3 * $1)",
	"regr_syy":       "($4 * $1)",
	"regr_sxy":       "($2 * $1)",
}

func (a aggregator) regression(args []expr) expr {
	if a.rows.distinct {
		panic(refuse(a.name + " with DISTINCT"))
	}
	y, x := args[0], args[1]
	if anyNullable(args) {
		y, x = args[0].unless(args[1].isNull()), args[1].unless(args[0].isNull())
	}
	if a.name == "regr_count" {
		return a.countOf(x)
	}
	a.costs = append(a.costs, stableSpread)
	of := func(function string, args ...expr) string { return a.of(function, float8Type, args...).sql }
	ofX, ofY := " + "+a.undefined(x), " + "+a.undefined(y)
	return expr{typ: float8Type, nullable: true, sql: a.fill(regressions[a.name], a.countOf(x).sql,
		"("+of("covarPopStable", x, y)+ofX+ofY+")",
		"("+of("varPopStable", x)+ofX+")", "("+of("varPopStable", y)+ofY+")",
		of("avg", x), of("avg", y))}
}
