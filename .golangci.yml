version: "2"

run:
  build-tags: [clients, soak, bench]

formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines: {max-len: 120, tab-len: 4}
    goimports:
      local-prefixes: [github.com/clickrunner/clickrunner]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocognit, gocritic, intrange, lll, misspell, nolintlint, revive, unconvert, usetesting]
  exclusions:
    presets: [std-error-handling]
    rules:
      # These return the error that they have checked, for tests that look further.
      - {path: ^integration/, source: '\bwant(Error|State)\(', linters: [errcheck]}
  settings:
    gocritic: {disable-all: true, enabled-checks: [initClause]}
    lll: {line-length: 120, tab-width: 4}
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        loader:
          files: ["${base-path}/loader/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          allow: [github.com/clickrunner/clickrunner/translate/scan]
          deny:
            - {pkg: github.com/clickrunner/clickrunner/catalog, desc: &leaf internal packages are leaves}
            - {pkg: github.com/clickrunner/clickrunner/engine, desc: *leaf}
            - {pkg: github.com/clickrunner/clickrunner/loader, desc: *leaf}
            - {pkg: github.com/clickrunner/clickrunner/proxy, desc: *leaf}
            - {pkg: github.com/clickrunner/clickrunner/translate, desc: *leaf}
            - {pkg: github.com/clickrunner/clickrunner/wire, desc: *leaf}
        wire:
          files: ["${base-path}/wire/**", "!$test"]
          deny:
            - {pkg: github.com/ClickHouse, desc: &wire wire knows only the PostgreSQL protocol}
            - {pkg: github.com/clickrunner/clickrunner/internal/ch, desc: *wire}
            - {pkg: github.com/clickrunner/clickrunner/catalog, desc: *wire}
            - {pkg: github.com/clickrunner/clickrunner/engine, desc: *wire}
            - {pkg: github.com/clickrunner/clickrunner/loader, desc: *wire}
            - {pkg: github.com/clickrunner/clickrunner/proxy, desc: *wire}
            - {pkg: github.com/clickrunner/clickrunner/translate, desc: *wire}
        translate:
          files: ["${base-path}/translate/**", "!$test"]
          deny:
            - {pkg: net/http, desc: &pure translate is pure and does no I/O}
            - {pkg: os, desc: *pure}
            - {pkg: github.com/clickrunner/clickrunner/internal/ch/chconn, desc: *pure}
            - {pkg: github.com/clickrunner/clickrunner/catalog, desc: *pure}
            - {pkg: github.com/clickrunner/clickrunner/engine, desc: *pure}
            - {pkg: github.com/clickrunner/clickrunner/loader, desc: *pure}
            - {pkg: github.com/clickrunner/clickrunner/proxy, desc: *pure}
            - {pkg: github.com/clickrunner/clickrunner/wire, desc: *pure}
        scan:
          files: ["${base-path}/translate/scan/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/clickrunner/clickrunner/internal/sqllex]
        engine:
          files: ["${base-path}/engine/**", "!$test"]
          list-mode: lax
          allow: [github.com/clickrunner/clickrunner/translate/scan]
          deny:
            - {pkg: github.com/clickrunner/clickrunner/catalog, desc: &engine engine stands on loader and internal}
            - {pkg: github.com/clickrunner/clickrunner/proxy, desc: *engine}
            - {pkg: github.com/clickrunner/clickrunner/translate, desc: *engine}
            - {pkg: github.com/clickrunner/clickrunner/wire, desc: *engine}
        catalog:
          files: ["${base-path}/catalog/**", "!${base-path}/catalog/system/**", "!$test"]
          deny:
            - {pkg: github.com/clickrunner/clickrunner/engine, desc: &catalog catalog stands on translate and internal}
            - {pkg: github.com/clickrunner/clickrunner/loader, desc: *catalog}
            - {pkg: github.com/clickrunner/clickrunner/proxy, desc: *catalog}
            - {pkg: github.com/clickrunner/clickrunner/wire, desc: *catalog}
        system:
          files: ["${base-path}/catalog/system/**", "!$test"]
          deny:
            - {pkg: github.com/clickrunner/clickrunner/proxy, desc: &system system tables know no session}
            - {pkg: github.com/clickrunner/clickrunner/wire, desc: *system}
        forward:
          files: ["${base-path}/proxy/{forward,operation,parameters}/**", "!$test"]
          deny:
            - {pkg: github.com/clickrunner/clickrunner/engine, desc: &forward what ClickHouse runs knows no runners}
            - {pkg: github.com/clickrunner/clickrunner/proxy/runners, desc: *forward}
        console:
          files: ["${base-path}/proxy/console/**", "!$test"]
          deny:
            - {pkg: github.com/clickrunner/clickrunner/wire, desc: the console is no PostgreSQL session}
        protocol:
          files: ["!${base-path}/wire/**", "!$test"]
          deny:
            - {pkg: github.com/jackc/pgproto3, desc: only wire speaks the PostgreSQL protocol}
        parser:
          files: ["!${base-path}/translate/**", "!${base-path}/catalog/**"]
          deny:
            - {pkg: github.com/pganalyze/pg_query_go, desc: translate parses and catalog reads the trees}
