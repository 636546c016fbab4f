# ---- The roofline: arithmetic rate against arithmetic intensity, with a panel for each case ----

extra_count = 2 + (tensor_rate > 0)
extra_name[1] = "read, " . format_si(read_rate, 3, "B/s")
extra_name[2] = "FP32, " . format_si(fp32_rate, 3, "FLOP/s")
extra_name[3] = word(tensor_name, 1) . " tensor, " . format_si(tensor_rate, 3, "FLOP/s")
extra_style[1] = "linewidth 1.6 linecolor rgb 0x999999"
extra_style[2] = "linewidth 1.6 linecolor rgb text_color"
extra_style[3] = "linewidth 1.6 linecolor rgb text_color dashtype 2"
key_width = 230

quantity = "Rate"
unit = "FLOP/s"
names_width = 0
do for [k = 1:key_count] { names_width = max(names_width, 40 + 7 * strlen(key_name[k])) }
plot_height = panel_count > 1 ? 190 : 380
do for [p = 1:panel_count] { plot_height = max(plot_height, 15 * panel_point_count[p]) }
column_count = panel_count > 4 ? 3 : panel_count > 1 ? 2 : 1
min_panel_width = 210 + names_width
do for [p = 1:panel_count] {
    min_panel_width = max(min_panel_width, 12 + 6.2 * strlen(panel_problem[p]))
}
width = int(max(880, 84 + column_count * min_panel_width))
panel_width = (width - 84) / column_count
panel_height = plot_height + 76
panels_top = get_key_bottom(extra_count)
row_count = (panel_count + column_count - 1) / column_count
height = panels_top + panel_height * row_count + 24
eval begin_page(width, height)

eval set_axis("x", 1, "format_quantity")
eval set_axis("y", 1, "format_rate")
set tics font ",9"
get_y_fraction(y) = log(y / y_min[1]) / log(y_max[1] / y_min[1]) # as a fraction of the axis
peak_rate = max(fp32_rate, tensor_rate)
roof_start = max(x_min[1], y_min[1] / read_rate)
label_spacing = 15. / plot_height

last = 0
do for [p = 1:panel_count] {
    left = 84 + panel_width * ((p - 1) % column_count)
    top = panels_top + panel_height * ((p - 1) / column_count)
    plot_width = panel_width - names_width
    eval set_frame(left, top + 42, plot_width, plot_height)
    unset label
    unset arrow
    set label panel_title[p] at screen X(left), Y(top + 14) font "sans-serif Bold,10" \
        textcolor rgb text_color
    set label panel_problem[p] at screen X(left), Y(top + 30) font ",8" textcolor rgb grey
    if (p + column_count > panel_count) {
        set label "Intensity (FLOP/byte)" at graph 0.5, screen Y(top + panel_height + 6) center \
            textcolor rgb text_color
    }
    if ((p - 1) % column_count == 0) {
        eval set_axis("y", 1, "format_rate")
        set label get_axis_title(0) at screen X(18), graph 0.5 center rotate by 90 \
            textcolor rgb text_color
    } else {
        set for [t in y_tics[1]] ytics add ("" real(t))
    }

    eval "set arrow from roof_start, roof_start * read_rate " . \
         "to peak_rate / read_rate, peak_rate nohead back " . extra_style[1]
    do for [r = 2:extra_count] {
        rate = r == 2 ? fp32_rate : tensor_rate
        eval "set arrow from rate / read_rate, rate to x_max[1], rate nohead back " . extra_style[r]
    }

    # Points are ordered fastest first. A label is level with its point, or moves down to avoid
    # overlap.
    first = last + 1
    last = last + panel_point_count[p]
    label_y = 1 + label_spacing / 2
    do for [i = first:last] {
        k = point_key[i]
        label_y = max(min(get_y_fraction(point_y[i]), label_y - label_spacing), \
            (last - i + 0.5) * label_spacing)
        set arrow from point_x[i], point_y[i] to graph 1, first point_y[i] nohead back \
            linewidth 0.5 linecolor rgb get_color(k)
        set arrow from graph 1, first point_y[i] to screen X(left + plot_width + 12), \
            graph label_y nohead linewidth 0.5 linecolor rgb get_color(k)
        set label key_name[k] at screen X(left + plot_width + 18), graph label_y font ",9" \
            textcolor rgb text_color point pointtype get_marker(k) \
            pointsize 0.8 * get_marker_size(k) linecolor rgb get_color(k) offset 0.5, -0.15
    }

    # Hollow markers are larger, so that a reference is visible behind a point at the same position.
    plot data using 1:($6 == p ? $2 : NaN):(get_marker_size($5) * (key_reference[int($5)] ? 1.5 \
        : 1)): \
             (get_marker($5)):(get_color($5)) \
         with points pointtype variable pointsize variable linewidth 1.4 linecolor rgb variable
}
