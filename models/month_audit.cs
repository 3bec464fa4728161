# Terms to audit a month's log against; the log breaks two of them. All data is made up.
model "February's probes"

# csdsl validate month_audit.cs february_log.csv
let february = table("february_log.csv")

time { zone = "America/Los_Angeles" }

sensors cars { owners = table("owners.csv") }

contract volunteers for cars {
  only if owner.consent == "yes"
  at most 15 probes per calendar month
  at least 20 min between probes
  only during 07:00 .. 19:00 on mon .. fri
  pay 0.5 * n + 0.05 * n^2 per calendar month
}
