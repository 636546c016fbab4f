# ---- The heading and the key, drawn over an empty full-page plot ----

unset label; unset arrow; unset object; unset title; unset xlabel; unset ylabel
unset border; unset tics; unset grid; unset logscale
set margins 0, 0, 0, 0
set label heading at screen X(16), Y(20) font "sans-serif Bold,11" textcolor rgb text_color
do for [i = 1:note_count] {
    set label note_text[i] at screen X(16), Y(23 + 18 * i) font ",9" \
        textcolor rgb note_is_warning[i] ? 0xB00020 : grey
}

shown_count = show_key ? key_count : 0
do for [k = 1:shown_count + extra_count] {
    left = 16 + key_width * ((k - 1) % count_key_columns(0))
    label_y = Y(heading_height + 6 + 20 * ((k - 1) / count_key_columns(0)))
    name = k <= shown_count ? get_key_label(k) : extra_name[k - shown_count]
    style = k > shown_count ? extra_style[k - shown_count] \
        : !key_has_bars ? "dashtype get_dash_type(k) linewidth 1.6 linecolor rgb get_color(k)" \
        : "fillcolor rgb get_color(k) fillstyle " . get_bar_fill(k) . \
          " border linecolor rgb get_color(k)"
    if (k <= shown_count && !key_has_bars) {
        set label "" at screen X(left + 14), label_y \
            point pointtype get_marker(k) pointsize get_marker_size(k) linewidth 1.4 \
            linecolor rgb get_color(k)
    }
    if (style[1:4] eq "fill") {
        eval "set object rectangle center screen X(left + 14), label_y " . \
             "size screen X(swatch_width), 13. / height " . style
    }
    if (style[1:4] ne "fill" && key_has_lines) {
        eval "set arrow from screen X(left), label_y to screen X(left + 28), label_y nohead " . \
            style
    }
    set label name at screen X(left + 35), label_y textcolor rgb text_color
}
plot [0:1] [0:1] 2
unset multiplot
unset output

if (format eq "png" && !page_width) { format = "svg"; load ARG0 } else { undefine format }
