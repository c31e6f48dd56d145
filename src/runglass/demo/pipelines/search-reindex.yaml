name: search-reindex
description: Sends every product to the search service, gently
group: shop
priority: low
vars: {api: "SAMPLE_API"}
triggers:
  - {cron: "*/10 * * * *"}
steps:
  - id: products
    map: "{{ range(1, 901) }}"
    items: "{{ body }}"
  - id: index
    http:
      method: PUT
      url: "{{ vars.api }}/index/SKU-{{ item }}"
      json: {sku: "SKU-{{ item }}"}
      rate: 2/s
    on_error: continue
