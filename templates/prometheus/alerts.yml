# Alert rules for the metrics of `fabricc watch --listen`. The limits of the checks are in plan.yaml.
groups:
  - name: fabricc
    rules:
      - alert: FabricPauseStorm
        # The second part is for links held shut by an origin that the trace could not reach.
        expr: >-
          fabricc_storm_stalled_servers{kind=~"stuck-nic|deadlock"}
          or (fabricc_storm_stalled_servers{kind=~"untraced|congested-port"}
            and on (instance, host) fabricc_finding_places{code="pause-storm", severity="error"}
            unless on (instance) fabricc_storm_stalled_servers{kind=~"stuck-nic|deadlock"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} at {{ $labels.host }} {{ $labels.port }} stalls {{ $value }} servers"
          description: "Isolate the origin. `fabricc verify --interval 10 -o storm.html` draws the path."

      - alert: FabricLosslessBroken
        expr: fabricc_finding_places{severity="error", code=~"lossless-drop|pfc-auto-disabled|deadlock-.*"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.host }}"
          description: "Lossless traffic is dropped or stuck. See `fabricc explain {{ $labels.code }}`."

      - alert: FabricCheckFails
        expr: fabricc_finding_places{severity="error", code!~"pause-storm|lossless-drop|pfc-auto-disabled|deadlock-.*"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.host }}"
          description: "See `fabricc verify` and `fabricc explain {{ $labels.code }}`."

      - alert: FabricPausesSpread
        expr: fabricc_finding_places{code=~"slow-receiver|pause-spreading|pause-rate-high"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.host }}"
          description: "Nothing is lost, but jobs are slowed. See `fabricc verify --interval 10`."

      - alert: FabricLinkErrors
        # Plugging a cable in damages a few frames once, which this outwaits.
        expr: rate(fabricc_port_receive_errors_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} {{ $labels.port }} receives {{ $value | humanize }} damaged frames a second"
          description: "PFC cannot prevent these losses. `fabricc ports --interval 30` names both ends."

      - alert: FabricLightLow
        expr: >-
          fabricc_light_received_dbm - ignoring (lane) group_left fabricc_light_received_low_dbm < 0
          and on (instance, host, port) fabricc_port_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} {{ $labels.port }} lane {{ $labels.lane }} receives less light than its module needs"
          description: "Clean both ends of the fibre. `fabricc verify --limit {{ $labels.host }}` gives the module's serial."

      - alert: FabricCongested
        expr: fabricc_finding_places{code=~"ecn-marks-heavy|uplink-imbalance", severity="warning"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.host }}"
          description: "Senders are slowed down. `fabricc ports --interval 30` shows each cable's load and marks."

      - alert: FabricRecordingStopped
        expr: fabricc_watch_recording == 0
        labels: {severity: warning}
        annotations:
          summary: "fabricc watch no longer writes its recording"
          description: "Make room on its disk or lower `--keep`, and restart it."

      - alert: FabricSwitchUnreachable
        expr: fabricc_switch_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} cannot be read over SSH"
          description: "Its state is unknown. `fabricc verify --limit {{ $labels.host }}` gives the cause."

      - alert: FabricEvidenceUnreadable
        expr: fabricc_finding_places{severity="unknown"} > 0 unless on (instance, host) fabricc_switch_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} answers, but not all of it is understood"
          description: "Some checks cannot tell. `fabricc verify --limit {{ $labels.host }}` names them."

      - alert: FabricWatchStale
        expr: time() - fabricc_report_timestamp_seconds > 3 * fabricc_watch_interval_seconds + 300
        labels: {severity: warning}
        annotations:
          summary: "fabricc watch has finished no round for {{ $value | humanizeDuration }}"
          description: "Raise `--workers`, or lower `--timeout`."

      - alert: FabricWatchDown
        expr: absent(fabricc_report_timestamp_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "no verdict comes from fabricc watch"
          description: "Nothing is watching the fabric. Check the process and the scrape configuration."
