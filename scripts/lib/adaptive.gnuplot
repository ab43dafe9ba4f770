# gnuplot -c adaptive.gnuplot SERIES.csv PICTURE.png
# A row for each way in which the service is full.

array services = [0, 1, 3]
array titles = ["It queues, and slows when pushed", "It refuses at once", "Every call times out, after 10 task times"]

set datafile separator comma
set datafile columnheaders
of_service(row, name) = column("service") == services[row] ? column(name) : NaN

set terminal pngcairo size 1500, 760 font "DejaVu Sans,13" noenhanced background "white"
set output ARG2
set multiplot layout 3, 1 margins 0.05, 0.98, 0.09, 0.95 spacing 0, 0.07
set border 3 linecolor "#888888"
set tics nomirror out scale 0.5 textcolor "#444444"
set grid ytics linetype 1 linecolor "#e6e6e6"
set style fill transparent solid 0.25 noborder
set xrange [0:1500]
set yrange [0:50]
set ytics 10
set key top right reverse Left

do for [row = 1:3] {
  set title titles[row] font "DejaVu Sans Bold,13" offset 0, -0.7
  set xlabel (row == 3 ? "task times" : "")
  set format x (row == 3 ? "%g" : "")
  if (row > 1) { unset key }
  plot ARG1 using "task_times":(of_service(row, "successes")) with filledcurves x1 \
      linecolor rgb "#1f7a5c" title "successes in a task time", \
    "" using "task_times":(of_service(row, "capacity")) with lines dashtype 2 linewidth 2 \
      linecolor rgb "#c0392b" title "capacity", \
    "" using "task_times":(of_service(row, "threads")) with lines linewidth 2 \
      linecolor rgb "#1f7a5c" title "threads"
}
unset multiplot
