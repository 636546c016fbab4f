# ---- A quantity against problem size, with a panel for each scope ----

# Block c - 1 of the data is curve c. Key -1 is the ceiling, and -2 the limit without tensor cores.
array limit_name[2] = ["ceiling", "limit without tensor cores"]
array limit_style[2] = ["dashtype 1 linewidth 3 linecolor rgb 0xB0B0B0", \
                        "dashtype 3 linewidth 1.5 linecolor rgb text_color"]

show_key = 1
do for [k = 1:2] {
    if (sum [c = 1:curve_count] (curve_key[c] == -k)) {
        extra_count = extra_count + 1
        extra_name[extra_count] = limit_name[k]
        extra_style[extra_count] = limit_style[k]
        key_width = max(key_width, 44 + 7.2 * strlen(limit_name[k]))
    }
}
key_width = int(key_width)

width = page_width ? page_width : panel_count > 1 ? 1000 : 880
column_count = panel_count > 1 && width >= 780 ? 2 : 1
panel_width = width / column_count
panel_height = page_width ? 130 + int(0.33 * panel_width) \
    : panel_count > 2 ? 320 : panel_count > 1 ? 380 : 440
panels_top = get_key_bottom(key_count + extra_count)
height = panels_top + panel_height * ((panel_count + column_count - 1) / column_count)
eval begin_page(width, height)

label_width = !page_width ? 96 : formatter eq "format_time" || formatter eq "format_energy" ? 90 : 72
last = 0
do for [p = 1:panel_count] {
    left = panel_width * ((p - 1) % column_count)
    top = panels_top + panel_height * ((p - 1) / column_count)
    eval set_frame(left + label_width, top + 32, panel_width - label_width - 24, panel_height - 86)
    eval set_axis("x", p, "format_quantity")
    eval set_axis("y", p, formatter)

    unset label
    unset arrow
    set label panel_title[p] at screen X(left + label_width), Y(top + 18) \
        font "sans-serif Bold,10" textcolor rgb text_color
    set label parameter at graph 0.5, screen Y(top + panel_height - 14) center \
        textcolor rgb text_color
    set label get_axis_title(0) at screen X(left + 16), graph 0.5 center rotate by 90 \
        textcolor rgb text_color
    if (parity) {
        set arrow from graph 0, first 1 to graph 1, first 1 nohead back linecolor rgb text_color
    }
    if (exists("break_even")) {
        set arrow from break_even, graph 0 to break_even, graph 1 nohead back \
            linecolor rgb text_color
        # Times increase to the right, so the label goes left of the line if there is space.
        x_fraction = x_log[p] ? log(break_even / x_min[p]) / log(x_max[p] / x_min[p]) \
                          : (break_even - x_min[p]) / (x_max[p] - x_min[p])
        set label "break-even (interpolated)" center \
            at graph x_fraction + (x_fraction > 0.25 ? -0.125 : 0.125), 0.97 font ",9" \
            textcolor rgb text_color
    }

    # Curves are drawn in reverse order, so that the first implementation is on top.
    first = last + 1
    last = last + sum [c = 1:curve_count] (curve_panel[c] == p)
    clamp_to_axis(v) = min(max(v, y_min[p]), y_max[p])
    limits = ""
    last_series = last
    do for [c = last:first:-1] {
        if (curve_key[c] < 0) {
            limits = limits . sprintf("data index %d using 1:2 with lines %s, ", c - 1, \
                                      limit_style[-curve_key[c]])
            last_series = c - 1
        }
    }
    eval "plot " . limits . \
        "for [c = first:last_series] data index c - 1 " . \
        "using 1:(clamp_to_axis($3)):(clamp_to_axis($4)) with filledcurves " . \
        "fillstyle transparent solid 0.25 noborder linecolor rgb get_color(curve_key[c]), " . \
        "for [c = last_series:first:-1] data index c - 1 using 1:2 with linespoints " . \
        "pointtype get_marker(curve_key[c]) pointsize 0.9 * get_marker_size(curve_key[c]) " . \
        "dashtype get_dash_type(curve_key[c]) linewidth 1.5 linecolor rgb get_color(curve_key[c])"
}
