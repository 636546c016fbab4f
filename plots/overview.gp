# ---- Every speed-up: a line for each implementation of a case, and a panel for each scope ----

name_left = 0
names_width = 0
do for [i = 1:line_count] {
    name_left = max(name_left, 34 + 7.6 * strlen(line_case[i]))
    names_width = max(names_width, 8 + 7.4 * strlen(line_name[i]))
}
format_cell(c) = (round_digits(cell_low[c], 3) < round_digits(cell_high[c], 3) \
              ? format_number(round_digits(cell_low[c], 3), 3) . " to " \
              : "") . format_ratio(cell_high[c], 3)
value_width = 0
do for [c = 1:cell_count] {
    value_width = max(value_width, max(6.8 * strlen(format_cell(c)), \
        6.2 * strlen(cell_baseline[c])))
}

# The first printed_count panels have their ratios printed beside them.
gap = 18
value_width = value_width + 4
left = name_left + names_width
fixed_width = left + printed_count * value_width + panel_count * gap
width = int(max(680, fixed_width + panel_count * (printed_count < panel_count ? 112 : 170)))
plot_width = (width - fixed_width) / panel_count
line_height = 28
list_top = heading_height + 26
height = list_top + line_height * line_count + 60
eval begin_page(width, height)

set yrange [line_count + 0.5:0.5]
unset ytics
set border 1
set xtics font ",9"
set xlabel "Speed-up" textcolor rgb text_color
do for [p = 1:panel_count] {
    panel_left = left + (plot_width + gap) * (p - 1) + value_width * min(p - 1, printed_count)
    eval set_frame(panel_left, list_top, plot_width, line_height * line_count)
    eval set_axis("x", 1, "format_ratio")
    set xtics add ("1×" 1)
    unset label
    unset arrow
    set label panel_title[p] at graph 0, screen Y(list_top - 14) font "sans-serif Bold,10" \
        textcolor rgb text_color
    set arrow from 1, graph 0 to 1, graph 1 nohead back linecolor rgb text_color
    do for [i = 1:(p == 1 ? line_count : 0)] {
        if (line_case[i] ne "") {
            set arrow from screen X(16), first i - 0.5 to screen X(width - 12), first i - 0.5 \
                nohead back linecolor rgb 0xCCCCCC
        }
        set label line_case[i] at screen X(16), first i font "sans-serif Bold,9" \
            textcolor rgb text_color
        set label line_name[i] at screen X(name_left), first i textcolor rgb text_color
    }
    do for [c = 1:cell_count] {
        if (cell_panel[c] == p) {
            value_x = X(panel_left + plot_width + 6)
            set label format_cell(c) at screen value_x, first cell_line[c] - 0.2 font ",9" \
                textcolor rgb text_color
            set label cell_baseline[c] at screen value_x, first cell_line[c] + 0.25 font ",8" \
                textcolor rgb grey
        }
    }

    # Intervals are drawn first, as bands, because dots would hide thin lines. Filtered-out dots go
    # to line -1, outside the chart: unlike NaN, it causes no warning if no dot remains.
    clamp_to_axis(v) = min(max(v, x_min[1]), x_max[1])
    plot data using 2:($7 == p ? $1 : NaN):(clamp_to_axis($3)):(clamp_to_axis($4)):($1 - 0.12): \
        ($1 + 0.12):(get_color($5)) \
             with boxxyerror fillstyle transparent solid 0.35 noborder linecolor rgb variable, \
         data using 2:($7 == p && $6 == 0 ? $1 : -1):(7 - key_reference[int($5)]):(get_color($5)) \
             with points pointtype variable pointsize 0.5 linecolor rgb variable, \
         data using 2:($7 == p && $6 > 0 ? $1 : -1) with points pointtype 7 pointsize 1.8 \
             linecolor rgb "white", \
         data using 2:($7 == p && $6 > 0 ? $1 : -1):(7 - key_reference[int($5)]):(get_color($5)) \
             with points pointtype variable pointsize 1.4 linewidth 1.4 linecolor rgb variable
}
