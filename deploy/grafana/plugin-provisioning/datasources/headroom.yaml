# It needs Headroom's plugin: see docs/reference/grafana-plugin.md, which also has the settings for TLS.
apiVersion: 1
datasources:
  - name: Headroom
    uid: headroom
    type: headroom-capacity-datasource
    access: proxy
    url: $HEADROOM_URL
    secureJsonData:
      token: $HEADROOM_TOKEN
