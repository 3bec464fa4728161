# Build with `mkdocs build --strict -f docs/site/mkdocs.yml`. The site goes to build/site, and loads nothing.
site_name: csdsl
docs_dir: ..
site_dir: ../../build/site
use_directory_urls: false
exclude_docs: |
  /site/*
  !/site/tables.css
  *.py
  __pycache__/
hooks: [fences.py]
theme: { name: readthedocs, highlightjs: false }
extra_css: [site/tables.css]
markdown_extensions:
  - codehilite: { guess_lang: false, noclasses: true }
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }

nav:
  - index.md
  - tutorial.md
  - How to:
      - how-to/thin-a-network.md
      - how-to/plan-from-a-survey.md
      - how-to/choose-vehicles.md
      - how-to/use-a-timetable.md
      - how-to/poll-volunteers.md
      - how-to/run-a-campaign.md
      - how-to/audit-a-log.md
      - how-to/search-for-assets.md
      - how-to/fuse-two-sources.md
      - how-to/move-from-another-tool.md
      - how-to/use-a-cluster.md
      - how-to/editors.md
  - Reference:
      - reference/language.md
      - reference/built-ins.md
      - reference/contracts.md
      - reference/campaigns.md
      - reference/tables.md
      - reference/checks.md
      - reference/gis.md
      - reference/timetables.md
      - reference/commands.md
      - reference/python.md
      - reference/reports.md
      - reference/formats.md
      - reference/errors.md
      - reference/limits.md
      - reference/glossary.md
  - Background:
      - background/objectives.md
      - background/learning.md
      - background/surveys.md
      - background/moving-sensors.md
      - background/campaigns.md
      - background/guarantees.md
      - background/bounds.md
      - background/solver.md
      - background/detection.md
      - background/fusion.md
      - background/architecture.md
      - background/bibliography.md
  - Evidence:
      - measurements.md
      - data.md
